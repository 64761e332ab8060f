import tarfile
import zipfile

SOURCES = ("runner/", "actors/", "schemas/")


def test_the_wheel_has_every_file_of_the_three_packages_and_no_other(release):
    with zipfile.ZipFile(release.wheel) as wheel:
        names = set(wheel.namelist())
    about = {name for name in names if ".dist-info/" in name}
    assert names - about == {name.partition("/")[2] for name in release.files if name.startswith(SOURCES)}
    assert {name.partition("/")[0] for name in names - about} == {"jumar", "jumar_actors", "jumar_schemas"}
    licences = {f"licenses/{name}" for name in release.files if name.endswith("LICENSE")}
    assert {name.partition("/")[2] for name in about} == {"METADATA", "RECORD", "WHEEL", "entry_points.txt", *licences}


def test_the_sdist_has_only_what_builds_the_wheel(release):
    with tarfile.open(release.sdist) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    beside = {".gitignore", "LICENSE", "PKG-INFO", "README.md", "pyproject.toml"}
    assert names == beside | {name for name in release.files if name.startswith(SOURCES)}
