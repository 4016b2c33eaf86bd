import shutil

import pytest


@pytest.fixture
def deploy(pytestconfig):
    return pytestconfig.rootpath / "deploy"


@pytest.fixture
def prometheus_folder(deploy, tmp_path):
    """A copy of the Prometheus files, with the token that the user adds."""
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        pytest.skip("needs prometheus and promtool on PATH (apt install prometheus)")
    folder = shutil.copytree(deploy / "prometheus", tmp_path / "prometheus")
    (folder / "thinktap-token").write_text("sesame\n")
    return folder
