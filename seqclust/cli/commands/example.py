import click

from seqclust.cli import options, outputs
from seqclust.model.choices import EXAMPLES


@click.command()
@click.argument("name", type=click.Choice(list(EXAMPLES)))
@outputs.output
@options.common
def example(name: str, output: str | None, threads: int | None, seed: int) -> None:
    """Write a bundled example data set.

    \b
    Examples:
      seqclust example orchids -o orchids.fasta
      seqclust example proteins | seqclust cluster -
    """
    from seqclust.io.examples import example_path
    from seqclust.io.streams.extensions import get_extension_format, require_extension
    from seqclust.io.streams.output import open_output

    require_extension(output, get_extension_format(example_path(name)))
    with open_output(output) as stream:
        stream.write(example_path(name).read_bytes())
