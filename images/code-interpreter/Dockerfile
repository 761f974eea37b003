# The image `code-interpreter`. hutch builds it on first use, with --allow @pip.
ARG BASE=base
FROM $BASE

RUN python3 -m pip install --no-cache-dir --break-system-packages \
        duckdb matplotlib numpy pandas pillow pyarrow scipy tabulate \
        pdfplumber pypdf reportlab \
        openpyxl xlsxwriter \
        python-docx python-pptx
