package hba

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// maxDepth is how far PostgreSQL follows files that name other files.
const maxDepth = 10

// line is a record and where it stands.
type line struct {
	place  string
	fields record
}

// ReadFile reads a pg_hba.conf, with the files that it names.
func ReadFile(path string) (Rules, error) {
	lines, err := readLines(path, 0)
	if err != nil {
		return nil, err
	}
	if len(lines) == 0 {
		return nil, fmt.Errorf("%s holds no rule, so nobody could connect", path)
	}
	rules := make(Rules, len(lines))
	for i, l := range lines {
		if rules[i], err = l.fields.rule(l.place, true); err != nil {
			return nil, fmt.Errorf("%s: %w", l.place, err)
		}
	}
	return rules, nil
}

func readLines(path string, depth int) (lines []line, err error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("files include each other more than %d deep", maxDepth)
	}
	content, err := os.ReadFile(path)
	if err == nil {
		content, err = unicode.UTF8BOM.NewDecoder().Bytes(content)
	}
	if err != nil {
		return nil, err
	}
	if slices.Contains(content, 0) {
		return nil, fmt.Errorf("%s is not UTF-8 text", path)
	}
	var text strings.Builder
	for number, part := range strings.Split(string(content)+"\n", "\n") {
		part, continued := strings.CutSuffix(strings.TrimRight(part, "\r"), `\`)
		if text.WriteString(part); continued {
			continue
		}
		place := fmt.Sprintf("%s, line %d", path, number+1)
		more, err := expand(line{place, split(text.String())}, filepath.Dir(path), depth)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
		lines = append(lines, more...)
		text.Reset()
	}
	return lines, nil
}

// expand follows an include directive, or the names that begin with @.
func expand(l line, dir string, depth int) ([]line, error) {
	read := func(name string) ([]line, error) { return readLines(resolve(dir, name), depth+1) }
	if len(l.fields) == 0 {
		return nil, nil
	}
	if len(l.fields) == 2 {
		switch name := l.fields[1][0].text; l.fields[0][0].text {
		case "include":
			return read(name)
		case "include_if_exists":
			if _, err := os.Stat(resolve(dir, name)); errors.Is(err, fs.ErrNotExist) {
				return nil, nil
			}
			return read(name)
		case "include_dir":
			return readDir(resolve(dir, name), depth+1)
		}
	}
	for i, field := range l.fields {
		l.fields[i] = nil
		for _, t := range field {
			name, isFile := strings.CutPrefix(t.text, "@")
			if !isFile || t.quoted || name == "" {
				l.fields[i] = append(l.fields[i], t)
				continue
			}
			listed, err := read(name)
			if err != nil {
				return nil, err
			}
			for _, names := range listed {
				l.fields[i] = append(l.fields[i], slices.Concat(names.fields...)...)
			}
		}
	}
	return []line{l}, nil
}

func resolve(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

func readDir(dir string, depth int) (lines []line, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && strings.HasSuffix(name, ".conf") && !strings.HasPrefix(name, ".") {
			more, err := readLines(filepath.Join(dir, name), depth)
			if err != nil {
				return nil, err
			}
			lines = append(lines, more...)
		}
	}
	return lines, nil
}

// split cuts a line into fields at blanks, and a field into names at commas. Blanks may follow a comma.
func split(text string) (fields record) {
	for joined := false; ; {
		if text = strings.TrimLeft(text, " \t\r,"); text == "" || text[0] == '#' {
			return fields
		}
		var next token
		if next, text = cutToken(text); joined {
			fields[len(fields)-1] = append(fields[len(fields)-1], next)
		} else {
			fields = append(fields, []token{next})
		}
		joined = strings.HasPrefix(text, ",")
	}
}

func cutToken(text string) (_ token, rest string) {
	var name []byte
	at := 0
	for inQuotes := false; at < len(text) && (inQuotes || !strings.ContainsRune(" \t\r,#", rune(text[at]))); at++ {
		switch {
		case inQuotes && strings.HasPrefix(text[at:], `""`):
			name, at = append(name, '"'), at+1
		case text[at] == '"':
			inQuotes = !inQuotes
		default:
			name = append(name, text[at])
		}
	}
	return token{text: string(name), quoted: text[0] == '"'}, text[at:]
}
