"""Units and currencies: how they are spelt, and what they are worth."""

from functools import cache
from typing import NamedTuple

from proxy.analysis.text.regex import Regex


class Unit(NamedTuple):
    """`amount * factor + offset` is the amount in the dimension's base unit. Each currency is a dimension."""

    name: str
    dimension: str
    factor: float = 1
    offset: float = 0

    def to_base(self, amount: float) -> float:
        return amount * self.factor + self.offset

    def from_base(self, amount: float) -> float:
        return (amount - self.offset) / self.factor


# A spelling in lower case matches in any case, and one that ends in "+" also takes a plural s.
_MEASURES: dict[str, dict[str, float]] = {
    "percent": {"%|％|\\%|percent|per cent|pct|percentage|percentage point+": 1},
    "length": {
        "nm|nanometer+|nanometre+": 1e-9,
        "µm|μm|micron+|micrometer+|micrometre+": 1e-6,
        "mm|millimeter+|millimetre+": 1e-3,
        "cm|centimeter+|centimetre+": 0.01,
        "m|meter+|metre+": 1,
        "km|kms|kilometer+|kilometre+": 1000,
        "inch|inches|″": 0.0254,
        "ft|foot|feet": 0.3048,
        "yd|yard+": 0.9144,
        "mi|mile+": 1609.344,
        "nautical mile+": 1852,
        "light-year+|light year+": 9.4607e15,
    },
    "area": {
        "m²|m2|sq m|square meter+|square metre+": 1,
        "km²|km2|sq km|square km|square kilometer+|square kilometre+": 1e6,
        "ft²|sq ft|sq. ft|square foot|square-foot|square feet": 0.09290304,
        "mi²|sq mi|square mile+": 2589988.11,
        "acre+": 4046.856,
        "hectare+": 1e4,
    },
    "volume": {
        "ml|milliliter+|millilitre+": 1e-3,
        "L|liter+|litre+": 1,
        "m³|cubic meter+|cubic metre+": 1000,
        "tsp+|teaspoon+": 0.00492892,
        "tbsp+|tbs|tablespoon+": 0.01478676,
        "fl oz|fluid ounce+": 0.02957353,
        "cup+": 0.23658824,
        "pint+": 0.47317647,
        "quart+": 0.94635295,
        "gal|gallon+": 3.78541178,
    },
    "mass": {
        "mcg|µg|μg|microgram+": 1e-6,
        "mg|milligram+": 1e-3,
        "g|gram+": 1,
        "kg|kilo+|kilogram+": 1000,
        "tonne+|metric ton+": 1e6,
        "ton+": 907184.74,
        "oz|ounce+": 28.349523125,
        "lb+|pound+": 453.59237,
    },
    "duration": {
        "ns|nanosecond+": 1e-9,
        "µs|μs|microsecond+": 1e-6,
        "ms|millisecond+": 1e-3,
        "s|sec+|second+": 1,
        "min+|minute+": 60,
        "h|hr+|hour+": 3600,
        "day+": 86400,
        "week+": 604800,
        "month+": 2629800,
        "yr+|year+": 31557600,
        "decade+": 315576000,
        "centuries": 3155760000,
    },
    "speed": {
        "m/s|meters per second|metres per second": 1,
        "km/s|kilometers per second|kilometres per second": 1000,
        "km/h|kph|kmh|kilometers per hour|kilometres per hour": 1 / 3.6,
        "mph|miles per hour|miles an hour": 0.44704,
        "knot+": 0.514444,
    },
    "data": {
        "bit+": 0.125,
        "byte+": 1,
        "kb|kilobyte+": 1e3,
        "mb|megabyte+": 1e6,
        "gb|gig+|gigabyte+": 1e9,
        "tb|terabyte+": 1e12,
        "kib": 2**10,
        "mib": 2**20,
        "gib": 2**30,
        "tib": 2**40,
    },
    "bandwidth": {"kbps|kbit/s": 1e3, "mbps|mbit/s": 1e6, "gbps|gbit/s": 1e9, "mb/s": 8e6, "gb/s": 8e9},
    "frequency": {"hz|hertz": 1, "khz": 1e3, "mhz|megahertz": 1e6, "ghz|gigahertz": 1e9, "rpm": 1 / 60},
    "power": {"W|watt+": 1, "kw|kilowatt+": 1e3, "MW|megawatt+": 1e6, "GW|gigawatt+": 1e9, "hp|horsepower": 745.7},
    "energy": {"joule+": 1, "kj": 1e3, "kcal|cal|calorie+": 4184, "Wh": 3600, "kwh|kilowatt-hour+": 3.6e6},
    "voltage": {"V|volt+": 1, "kv": 1e3},
    "current": {"amp+|ampere+": 1, "mA": 1e-3},
    "charge": {"mah": 1},
    "pressure": {"Pa": 1, "hpa|mbar|millibar+": 100, "kpa": 1e3, "atm": 101325, "psi": 6894.757, "mmhg": 133.322},
    "loudness": {"dB|decibel+": 1},
    "degrees": {"°|º|degree+": 1},
}
_CURRENCIES = {
    "dollar": "$|usd|dollar+|us dollar+|buck+",
    "euro": "€|eur|euro+",
    "sterling": "£|gbp|pounds sterling",
    "yen": "¥|jpy|cny|yen|yuan",
    "rupee": "₹|inr|rupee+",
    "franc": "chf|franc+",
}


def _temperature(letter: str, name: str) -> str:
    degrees = ("°", "° ", "º", "degree ", "degrees ", "deg ")
    return "|".join([*(d + scale for d in degrees for scale in (letter.lower(), name)), name, letter])


def _spell_out() -> dict[str, Unit]:
    units = {
        spellings: Unit(spellings.partition("|")[0].rstrip("+"), dimension, factor)
        for dimension, table in _MEASURES.items()
        for spellings, factor in table.items()
    }
    units |= {spellings: Unit(name, name) for name, spellings in _CURRENCIES.items()}
    units["¢|cent+"] = Unit("cent", "dollar", 0.01)
    units[_temperature("C", "celsius") + "|℃"] = Unit("°C", "temperature")
    units[_temperature("F", "fahrenheit") + "|℉"] = Unit("°F", "temperature", 5 / 9, -160 / 9)
    units["kelvin+"] = Unit("K", "temperature", 1, -273.15)
    return {
        form: unit
        for spellings, unit in units.items()
        for word in spellings.split("|")
        for form in ((word[:-1], word[:-1] + "s") if word.endswith("+") else (word,))
    }


UNITS = _spell_out()
CURRENCIES = frozenset(_CURRENCIES)
BINARY_FACTORS = {"kb": 2.0**10, "mb": 2.0**20, "gb": 2.0**30, "tb": 2.0**40}

_NEXT_WORDS = Regex(r"([%％$€£¥₹¢℃℉″]|\\%|[°º]? ?[A-Za-zµμ]++[²³2]?|[°º])((?:[ /-]|\. )[A-Za-z]++)?([ ][a-z]++)?")


def unit_at(text: str, position: int) -> tuple[Unit, int] | None:
    """The longest unit that is spelt at this position, and where it ends."""
    if not (words := _NEXT_WORDS.match(text, position, position + 40)):
        return None
    for group in range(words.lastindex or 1, 0, -1):
        spelling = text[position : max(position, words.end(group))]
        # Case tells single letters apart: 5G is no weight, and 5M no length.
        if unit := UNITS.get(spelling) or (UNITS.get(spelling.lower()) if len(spelling) > 1 else None):
            return unit, words.end(group)
    return (UNITS["°"], position + 1) if text[position] in "°º" else None


@cache
def units_of(dimension: str) -> tuple[Unit, ...]:
    return tuple(dict.fromkeys(unit for unit in UNITS.values() if unit.dimension == dimension))
