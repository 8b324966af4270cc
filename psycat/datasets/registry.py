"""Where each file of example data is, and its SHA-256."""

from pathlib import Path

from .._util.checks import require

_SITE = "https://raw.githubusercontent.com"
_DCMDATA = "r-dcm/dcmdata/ec52a650025b0ffe0783949df51e28e8c64cd83c"  # release 0.2.0
_EDMDATA = "tmsalab/edmdata/3c0036e4a665b61adde011aac2215b62bd5da33d"
_FILES = {
    "ecpe_data.rda": (_DCMDATA, "eec6d4b426004d25a6eb6403414a8e9f4f6102eb2000660ab80adafa2c51e5d4"),
    "ecpe_qmatrix.rda": (
        _DCMDATA,
        "cfc1ca5ed7b58ddeb030ed401c1dbdd222f35866aaa889353c5be7b177b3715d",
    ),
    "fraction_data.rda": (
        _DCMDATA,
        "711ec8c8d197e293a60e6830a47992cfbc7f2d9b63a5dbd0d9ea5d90a0b65a1b",
    ),
    "fraction_qmatrix.rda": (
        _DCMDATA,
        "9ee088f45b7b4315a3b1da073111c1520be2f40c64dbe193a8e43adb5b3793b9",
    ),
    "mdm_data.rda": (_DCMDATA, "6291d96cc4ffd9f9ff50bd002566fd9d50f5ae89414ef75c779b38e1872244df"),
    "mdm_qmatrix.rda": (
        _DCMDATA,
        "bd5e7578b3fb1f2c312ea7c66a0e69f83e02e25cfb60da8a02852b788a47b869",
    ),
    "timss07_data.rda": (
        _DCMDATA,
        "d5a785c008a0c2af71b56e77a089d9bbffa9d3e0a344c6157b529f8a76f38a5b",
    ),
    "timss07_skill_qmatrix.rda": (
        _DCMDATA,
        "dc02793cc17ba48046e1bee514185a25e042ab5bab389f8b2343c605f05e8800",
    ),
    "items_ordered_pswc_hw.rda": (
        _EDMDATA,
        "ed056360c3b26f86b49174fd5c1ff40df07f4e3fe2df54eb965d2ed6d93d6c69",
    ),
    "items_pisa12_us_math.rda": (
        _EDMDATA,
        "debc6e7e9b55ae3901b64953ba1cf59de4544704c13c01a08d529e1aad387387",
    ),
}


def fetch(name: str) -> Path:
    """Return the path of a file in the cache; download it if it is absent or has been changed."""
    pooch = require("pooch", "datasets")
    require("rdata", "datasets")
    commit, checksum = _FILES[name]
    cache = pooch.create(
        path=pooch.os_cache("psycat"),
        base_url=f"{_SITE}/{commit}/data/",
        registry={name: f"sha256:{checksum}"},
        env="PSYCAT_DATA_DIR",
    )
    try:
        return Path(cache.fetch(name))
    except OSError as error:  # so are the errors of requests
        raise OSError(
            f"could not download {cache.get_url(name)} ({error}). Without a connection, put that "
            f"file in {cache.abspath}"
        ) from None
