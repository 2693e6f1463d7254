import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a shell completion script.

    \b
    Examples:
      eval "$(seqclust completion bash)"
      seqclust completion fish > ~/.config/fish/completions/seqclust.fish
    """
    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(context.find_root().command, {}, "seqclust", "_SEQCLUST_COMPLETE").source())
