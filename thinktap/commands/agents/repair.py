"""`thinktap repair`."""

import shlex
from dataclasses import asdict
from pathlib import Path

import click

from introspection.tooltest.poison import claims_of, find_conversation
from proxy.conversation.omissions import set_omitted, stored_omissions
from proxy.records import to_json
from proxy.store import database
from thinktap.commands.options import json_option, locations, open_config
from thinktap.output.terminal import one_line


@click.command()
@click.argument("conversation")
@click.option("--apply", is_flag=True, help="Leave them out of what the model sees from now on.")
@click.option("--undo", is_flag=True, help="Let the model see them again.")
@json_option
@locations
def repair(conversation: str, apply: bool, undo: bool, as_json: bool, config_path: Path | None, data_dir: Path) -> None:
    """List a conversation's claims of an action with no call.

    CONVERSATION is its id, the id of one of its turns, or `last`. No result is invented, and nothing is run.
    """
    if apply and undo:
        raise click.UsageError("give --apply or --undo, not both")
    config = open_config(config_path).current()
    with database.opened(database.prepare(data_dir)) as db:
        conversation = find_conversation(db, conversation)
        claims, before = claims_of(db, conversation, config), stored_omissions(db)
        if apply or undo:
            set_omitted(db, data_dir, claims, omitted=apply)
        after = stored_omissions(db)
    changed = len((before ^ after) & claims.keys())
    if as_json:
        listed = [asdict(claim) | {"left_out": fingerprint in after} for fingerprint, claim in claims.items()]
        click.echo(to_json({"conversation": conversation, "exchanges": listed, "changed": changed}))
        return
    for fingerprint, claim in claims.items():
        place = f"turn {one_line(claim.turn, 80)}" if claim.turn else "from the client's history"
        state = "already left out" if fingerprint in before else "now left out"
        click.echo(f"{place} ({state})" if fingerprint in after else place)
        click.echo(f"  asked: {one_line(claim.question, 100)}\n  said:  {one_line(claim.quote, 100)}")
    if not claims:
        click.echo("No exchange was found that claims an action with no call.")
    elif apply or undo:
        click.echo(f"{'Left out' if apply else 'Put back'} {changed} of {len(claims)}. The record is unchanged.")
    else:
        option, effect = ("--undo", "put them back") if claims.keys() <= after else ("--apply", "leave them out")
        click.echo(f"To {effect}: thinktap repair {one_line(shlex.quote(conversation), 500)} {option}")
