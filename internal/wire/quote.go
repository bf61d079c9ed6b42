package wire

import "strings"

// Quote prints a string literal, for standard_conforming_strings, which DuckDB follows too.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
