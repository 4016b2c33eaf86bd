import pytest

from proxy.analysis.extract.names import find_names
from proxy.analysis.text.sentences import Prose


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Canberra.", ["Canberra"]),
        ("Sydney is the capital of Australia.", ["Sydney", "Australia"]),
        ("The painter was **Vincent van Gogh**, not Lyndon B. Johnson.", ["Vincent van Gogh", "Lyndon B. Johnson"]),
        ("It was Marie Curie. Curie won twice. Nobody else did.", ["Marie Curie", "Curie"]),
        ("Sure! Boil the water. Then I'll add `Pasta`.", []),
        ("## Key Features\n- **Fast Start**: quick\n1. Install it", []),
        ("Der Hund ist in dem Garten und die Katze ist nicht im Haus.", []),
    ],
)
def test_names(text, names):
    assert [text[start:end] for start, end in find_names(Prose(text))] == names
