"""`streampz demo`: the whole path, on a bundled sample of real galaxies."""

import time

import typer

from streampz.cli.train import progress_shown

app = typer.Typer()

REPEATS = 20  # the sample is too small to time in one pass
SHOWN = 5  # galaxies


@app.command()
def demo() -> None:
    """Train on 5,000 SDSS galaxies, and stream 5,000 others through the worker's loop, with no broker."""
    import numpy as np

    from streampz import catalogs, data, training
    from streampz.evaluation.metrics import score
    from streampz.stream.tools.memory import stream_through
    from streampz.training.summary import describe

    known = catalogs.read(str(data.sample("sdss", "train")), labelled=True)
    unseen = catalogs.read(str(data.sample("sdss", "test")), labelled=True)
    typer.echo(f"Training on {len(known):,} SDSS galaxies. The first run also compiles the kernels.")
    start = time.perf_counter()
    with progress_shown() as progress:
        model = training.train(known, training.Recipe.build("sdss"), progress=progress)
    typer.echo(f"Trained in {time.perf_counter() - start:.0f} s: {describe(model)}")

    results = stream_through(model, unseen, pdf="grid")
    stream = unseen[np.tile(np.arange(len(unseen)), REPEATS)]
    start = time.perf_counter()
    stream_through(model, stream)
    rate = len(stream) / (time.perf_counter() - start)

    assert unseen.z_spec is not None
    scores = score(model.grid, results["pdf"], unseen.z_spec, results["z_mode"])
    typer.echo(
        f"\nStreamed {len(unseen):,} other galaxies through the worker:\n"
        f"  CDE loss          {scores['cde_loss']:.2f} (lower is better)\n"
        f"  NMAD of z_mode    {scores['nmad']:.4f}\n"
        f"  outliers          {scores['outlier_rate']:.2%} (predicted {results['p_outlier'].mean():.2%})\n"
        f"  68% intervals     hold {scores['coverage68']:.0%} of the true redshifts\n"
        f"  speed             {rate:,.0f} galaxies a second on one thread, with encoding and decoding at both ends\n"
    )
    typer.echo(f"{'id':>6} {'z_spec':>7} {'z_mode':>7} {'68% interval':>15} {'p_outlier':>10}")
    for i in range(SHOWN):
        low, high = results["z_err68_low"][i], results["z_err68_high"][i]
        typer.echo(
            f"{results['id'][i]:>6} {unseen.z_spec[i]:7.3f} {results['z_mode'][i]:7.3f} "
            f"{low:6.3f} to {high:.3f} {results['p_outlier'][i]:10.4f}"
        )
