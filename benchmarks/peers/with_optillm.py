"""optillm's own server. It hands argparse the type `str | None`, which Python 3.14 refuses."""

from dataclasses import fields

from optillm.server import CepoConfig, main

for field in fields(CepoConfig):
    if not callable(field.type):
        field.type = str

main()
