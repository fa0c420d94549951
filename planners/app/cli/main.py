"""The entry point: the list of subcommands, and the one place where errors become messages."""

import atexit
import gc
import io
import os
import sys
import threading
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from planners.app.cli import options
from planners.app.cli.console import explained, say

COMMANDS = ("solve", "rollout", "explore", "lesson", "learn", "sweep", "worlds")


class LazyGroup(click.Group):
    """Imports only the subcommand that runs, which keeps the start quick."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            raise click.UsageError(f"there is no command {cmd_name!r}; use {', '.join(COMMANDS)}")
        return import_module(f"planners.app.cli.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        """Run the subcommand, and turn any error into a message that uses its options' names."""
        try:
            status = super().invoke(ctx)
            sys.stdout.flush()
            return status
        except BrokenPipeError:  # as in `| head`; click then ends quietly
            raise
        except (ValueError, OSError, MemoryError, EOFError) as error:
            name = ctx.invoked_subcommand
            command = self.get_command(ctx, name) if name else self
            raise click.ClickException(explained(error, command)) from None


@click.group(
    cls=LazyGroup,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="bellman-grid")
@click.option("--world", metavar="WORLD", help="The world to play, in place of intro.")
@options.setting_options
@click.pass_context
def cli(context: click.Context, /, world: str | None, **settings: Any) -> None:
    """Solve a grid world with Bellman's equation, and see why the answer is right.

    With no command, it solves the world `intro` and plays the policy.
    """
    if context.invoked_subcommand is None:
        from planners.app.cli.rollout import demonstrate

        demonstrate(options.load(world, **settings))
    elif any(value is not None for value in (world, *settings.values())):
        raise click.UsageError(f"put the options after {context.invoked_subcommand!r}")


def main(arguments: list[str] | None = None) -> None:
    """Run the command with these arguments, or those of the process, and exit."""
    # Frozen objects are not searched for garbage, which saves a sixth of a short run.
    gc.freeze()
    atexit.register(gc.freeze)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # it was closed; files can still be written
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # so that arrows can be written to a pipe
    try:
        status = cli.main(arguments, "bellman-grid", standalone_mode=False)
    except (click.Abort, KeyboardInterrupt):
        status = 130
        if threading.active_count() > 1:  # a normal exit would wait for a solve in a thread
            sys.stdout.flush()
            os._exit(status)
    except click.ClickException as error:
        say(error.format_message())
        status = 2
    sys.exit(status or 0)
