import xlsxwriter

from paircore.io.annotation.corrections import with_implied_correction
from paircore.io.read.records import readings


def save(path, change=lambda book: None, **sheets):
    with xlsxwriter.Workbook(
        path, {"strings_to_formulas": False, "default_date_format": "yyyy-mm-dd"}
    ) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        change(book)
    return path


def read_with_rows(*arguments, **options):
    return [
        (each.record, with_implied_correction(each.kept_cells)) for each in readings(*arguments, **options)
    ]
