# PyInstaller's description of the folder that the single file unpacks. release/binary.py runs it.
import sys
from pathlib import Path

sys.path.append(str(Path(SPECPATH).parent))
from release import contents, distributions, licences

analysis = Analysis(
    [str(Path(SPECPATH) / "entry.py")],
    pathex=[str(contents.PACKAGE_PARENT)],
    hiddenimports=contents.own_modules() + [package for _, package in contents.borrowed_data()],
    binaries=contents.own_libraries(Path(sys.argv[1])),
    datas=contents.own_data() + contents.borrowed_data(),
    excludes=distributions.foreign_modules() + distributions.unused_modules(),
    # The settings' help is read from their source.
    module_collection_mode={"kcpp": "pyz+py"},
)
libraries = contents.kept_libraries(analysis.binaries)
program = EXE(
    PYZ(analysis.pure),
    analysis.scripts,
    [("X utf8", None, "OPTION")],  # an empty environment names no encoding
    exclude_binaries=True,
    name="kcpp",
    upx=False,
)
folder = COLLECT(program, libraries, contents.kept_data(analysis.datas), name="kcpp", upx=False)
contents.strip_libraries(libraries, Path(folder.name) / "_internal")
licences.write(Path(folder.name) / "licenses", [name for name, _, _ in analysis.pure], [source for _, source, _ in libraries])
