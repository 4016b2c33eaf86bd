from thinktap.cli import main

main(prog_name="thinktap")
