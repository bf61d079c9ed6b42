// Package sqlfiles reads the statements in a user's folder of .sql files.
package sqlfiles

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v6"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"accelproxy/internal/sqltext"
)

// Statement is one statement of a file.
type Statement struct {
	// Name is its file and line, and what a "-- name:" comment before it says.
	Name, SQL string
	// Settings are the SET and RESET statements that came before it in its file.
	Settings []string
	// Line is the one of its file on which it begins.
	Line int
}

// Locate adds to a message of PostgreSQL's where its position, in characters from 1, lies in the file.
func (s Statement) Locate(message string, position int32) string {
	characters := []rune(s.SQL)
	if position < 1 || s.Line == 0 {
		return message
	}
	before := string(characters[:min(int(position)-1, len(characters))])
	return fmt.Sprintf("%s, on line %d (character %d of the statement)", message, s.Line+strings.Count(before, "\n"), position)
}

// Read returns the statements of one file, or of every .sql file in or under a folder, in order of name.
func Read(root string) (statements []Statement, err error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		statements, err = readFolder(root)
	} else {
		statements, err = readFile(root, filepath.Base(root))
	}
	if err == nil && len(statements) == 0 {
		err = fmt.Errorf("%s holds no statement", root)
	}
	return statements, err
}

func readFolder(root string) (statements []Statement, err error) {
	found := false
	err = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		hidden := err == nil && path != "." && strings.HasPrefix(entry.Name(), ".")
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case err != nil || hidden || entry.IsDir() || !strings.EqualFold(filepath.Ext(path), ".sql"):
			return err
		}
		more, err := readFile(filepath.Join(root, path), path)
		statements, found = append(statements, more...), true
		return err
	})
	if err == nil && !found {
		err = fmt.Errorf("%s holds no .sql file", root)
	}
	return statements, err
}

func readFile(path, name string) ([]Statement, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > sqltext.MaxBytes {
		return nil, fmt.Errorf("%s is larger than %d bytes; split it", path, sqltext.MaxBytes)
	}
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", path)
	}
	statements, err := split(name, string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return statements, nil
}

var (
	nameComment = regexp.MustCompile(`(?i)^--\s*name:\s*(.*\S)`)
	// prose is what psql prints as it is. A lone apostrophe in it would open a string.
	prose = regexp.MustCompile(`(?m)^[ \t]*\\(q?echo|warn) .*$`)
)

// split cuts at the semicolons outside parentheses. As in psql, a backslash command runs to the end of its line,
// and \g ends a statement.
func split(file, text string) (statements []Statement, _ error) {
	text = prose.ReplaceAllString(text, "")
	tokens, err := sqltext.Scan(text)
	if err != nil {
		return nil, errors.New(clip(err.Error()))
	}
	var (
		settings         []string
		label            string
		sql              strings.Builder
		from, skipTo     int
		line, read, open = 1, 0, 0
	)
	end := func() {
		if isSetting(sql.String()) {
			settings = append(slices.Clip(settings), sql.String())
		} else if sql.Len() > 0 {
			statements = append(statements, Statement{strings.TrimSpace(fmt.Sprintf("%s:%d %s", file, line, label)), sql.String(), settings, line})
		}
		sql.Reset()
		label, open = "", 0
	}
	for _, t := range tokens {
		start, word := int(t.Start), text[t.Start:t.End]
		switch {
		case start < skipTo:
		case t.Token == pg.Token_SQL_COMMENT || t.Token == pg.Token_C_COMMENT:
			if match := nameComment.FindStringSubmatch(word); match != nil && sql.Len() == 0 {
				label = match[1]
			}
		case word == `\`:
			command, _, _ := strings.Cut(text[start:], "\n")
			skipTo = start + len(command)
			if from = skipTo; strings.HasPrefix(command, `\g`) {
				end()
			}
		case word == ";" && open <= 0:
			end()
		default:
			if sql.Len() == 0 {
				line += strings.Count(text[read:start], "\n")
				from, read = start, start
			}
			sql.WriteString(text[min(from, start):t.End])
			if from = int(t.End); word == "(" {
				open++
			} else if word == ")" {
				open--
			}
		}
	}
	end()
	return statements, nil
}

// clip keeps a message that quotes the rest of the file to one line.
func clip(message string) string {
	first, _, _ := strings.Cut(message, "\n")
	return fmt.Sprintf("%.120s", first)
}

// isSetting leaves out what would change the transaction or the route.
func isSetting(sql string) bool {
	if word, _ := sqltext.FirstKeyword([]byte(sql)); !sqltext.Is(word, "set") && !sqltext.Is(word, "reset") {
		return false
	}
	tree, err := sqltext.Parse(sql)
	if err != nil {
		return false
	}
	set := tree.Stmts[0].Stmt.GetVariableSetStmt()
	name := strings.ToLower(set.GetName())
	return name != "" && set.Kind != pg.VariableSetKind_VAR_SET_MULTI && name != "client_encoding" &&
		!strings.Contains(name, "transaction") && !strings.HasPrefix(name, "accel.")
}
