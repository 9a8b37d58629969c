package audit

import (
	"bufio"
	"bytes"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLineBytes is far above the largest entry that safe4 writes.
const maxLineBytes = 4 << 20

// WriteLines returns a visitor that writes entries as an export.
func WriteLines(to *bufio.Writer) func(line []byte) error {
	return func(line []byte) error {
		_, _ = to.Write(line) // the writer keeps its error
		return to.WriteByte('\n')
	}
}

// ReadExport visits the entries of an export. Line endings, blank lines and a
// byte-order mark, which editors and shells add, are no part of any entry.
func ReadExport(export io.Reader, visit func(line []byte) error) error {
	lines := bufio.NewScanner(asText(export))
	lines.Buffer(make([]byte, 256<<10), maxLineBytes)
	read := 0
	for ; lines.Scan(); read++ {
		if line := bytes.TrimSpace(lines.Bytes()); len(line) > 0 {
			if err := visit(line); err != nil {
				return err
			}
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("reading line %d of the export: %w", read+1, err)
	}
	return nil
}

func asText(saved io.Reader) io.Reader {
	return transform.NewReader(saved, unicode.BOMOverride(transform.Nop))
}
