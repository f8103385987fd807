"""Writing the files of one report, and removing those that an earlier config left."""

import shutil
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path

from tgbench.files import TEMPORARY_PREFIX, write_text
from tgbench.report.plots.style import Plot, create_placeholder, save_figure
from tgbench.report.tables.latex import escape_latex, format_latex, format_single_float, format_tabular
from tgbench.report.tables.markdown import format_markdown
from tgbench.report.tables.table import Table

INDEX_FILE = ".written"
# Makes the text of a figure about as large as that of the page.
CSS_PIXELS_PER_INCH = 110


@dataclass(frozen=True)
class EmbeddedImage:
    """A saved figure as a page embeds it. `png` is in base64, and `width` in CSS pixels."""

    png: str
    width: int
    caption: str


class ReportWriter:
    """Writes under `output_directory`, after removing the temporary files of a writer that was killed."""

    def __init__(self, output_directory: Path) -> None:
        self.output_directory = output_directory
        self.written_paths: list[Path] = []
        for name in ("", "tables", "figures"):
            for path in list((output_directory / name).glob(f"{TEMPORARY_PREFIX}*")):
                shutil.rmtree(path)

    def register_path(self, name: str) -> Path:
        """Return the full path of `name`, which the caller must then write."""
        self.written_paths.append(self.output_directory / name)
        return self.written_paths[-1]

    def write_text(self, name: str, text: str) -> None:
        """Write `text` to the relative path `name`."""
        write_text(self.register_path(name), text)

    def write_table(self, name: str, table: Table, metric_columns: list[str], paper_table: Table | None = None) -> None:
        """Write tables/NAME.{csv,md,tex}, and a bare tabular tables/NAME.COLUMN.tex for each of `metric_columns`.

        With a `paper_table`, that is tables/NAME.tex, and `table` is tables/NAME.details.tex.
        """
        self.write_text(f"tables/{name}.csv", table.data.to_csv(index=False))
        self.write_text(f"tables/{name}.md", format_markdown(table))
        self.write_text(f"tables/{name}{'.details' if paper_table else ''}.tex", format_latex(name, table))
        if paper_table:
            self.write_text(f"tables/{name}.tex", format_single_float(name, paper_table))
        for column in metric_columns:
            blocks = [block for block in table.blocks if block.name == column]
            comment = f"% {escape_latex(blocks[0].caption)}\n"
            self.write_text(f"tables/{name}.{column}.tex", comment + format_tabular(blocks))

    def write_plot(self, name: str, plot: Plot | None, placeholder: str) -> EmbeddedImage | None:
        """Write figures/NAME.{png,pdf,txt}. If `plot` is None they show `placeholder`, and the result is None."""
        saved = plot or create_placeholder(placeholder)
        png_path, pdf_path = (self.register_path(f"figures/{name}.{suffix}") for suffix in ("png", "pdf"))
        save_figure(saved.figure, [png_path, pdf_path])
        self.write_text(f"figures/{name}.txt", f"{saved.caption}\n")
        width = round(CSS_PIXELS_PER_INCH * saved.figure.get_figwidth())
        return EmbeddedImage(b64encode(png_path.read_bytes()).decode(), width, plot.caption) if plot else None

    def remove_stale_files(self) -> None:
        """Remove the files of the previous report that this one lacks: they show the numbers of another config."""
        index_path = self.output_directory / INDEX_FILE
        names = [path.relative_to(self.output_directory).as_posix() for path in self.written_paths]
        for name in set(index_path.read_text().splitlines() if index_path.exists() else []) - set(names):
            (self.output_directory / name).unlink(missing_ok=True)
        write_text(index_path, "\n".join(names))
