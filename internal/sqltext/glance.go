package sqltext

import (
	"bytes"
	"strings"
)

// FirstKeyword returns the first word, past blanks, comments and opening parentheses, and the text after
// it. It does not allocate; compare the word with Is.
func FirstKeyword(sql []byte) (word, rest []byte) {
	for at := 0; at < len(sql); {
		if skipped := comment(sql, at); skipped > at {
			at = skipped
			continue
		}
		if sql[at] <= ' ' || sql[at] == '(' {
			at++
			continue
		}
		end := wordEnd(sql, at)
		return sql[at:end], sql[end:]
	}
	return nil, nil
}

// Is compares a word with a keyword given in lower case.
func Is(word []byte, keyword string) bool {
	if len(word) != len(keyword) {
		return false
	}
	for i, c := range word {
		if c != keyword[i] && c|0x20 != keyword[i] {
			return false
		}
	}
	return true
}

// Shape hashes a statement without its literals, comments and blanks, far faster than a parse would.
// It is a heuristic, fit to choose a route and never an answer.
func Shape(sql []byte) uint64 {
	const offset, prime = 14695981039346656037, 1099511628211 // FNV-1a
	hash := uint64(offset)
	for at := 0; at < len(sql); {
		c, end := sql[at], at+1
		switch {
		case c <= ' ' || c == ',' || c == ';':
		case c == '\'':
			end = past(sql, end, "'")
		case c >= '0' && c <= '9' || c == '.':
		case inWord(c):
			end = wordEnd(sql, at)
			for _, letter := range sql[at:end] {
				hash = (hash ^ uint64(letter)) * prime
			}
		case comment(sql, at) > at:
			end = comment(sql, at)
		default:
			hash = (hash ^ uint64(c)) * prime
		}
		at = end
	}
	return hash
}

// Comment makes a comment of any text. The text is changed only if it would end the comment early, or leave it open.
func Comment(text string) string {
	if whole := "/* " + text + " */ "; comment([]byte(whole), 0) == len(whole)-1 {
		return whole
	}
	return "/* " + strings.ReplaceAll(strings.ReplaceAll(text, "/*", "/ *"), "*/", "* /") + " */ "
}

func inWord(c byte) bool {
	return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c >= '0' && c <= '9' || c >= 0x80
}

func wordEnd(sql []byte, at int) int {
	for at < len(sql) && inWord(sql[at]) {
		at++
	}
	return at
}

// past returns the place after the next mark, or the end.
func past(sql []byte, at int, mark string) int {
	if i := bytes.Index(sql[at:], []byte(mark)); i >= 0 {
		return at + i + len(mark)
	}
	return len(sql)
}

// comment returns the end of the comment that starts here, or at if none does.
func comment(sql []byte, at int) int {
	pair := func(i int, text string) bool { return i+1 < len(sql) && sql[i] == text[0] && sql[i+1] == text[1] }
	if pair(at, "--") {
		if i := bytes.IndexAny(sql[at:], "\r\n"); i >= 0 {
			return at + i + 1
		}
		return len(sql)
	}
	for open := 0; at < len(sql); {
		switch {
		case pair(at, "/*"):
			open, at = open+1, at+2
		case open == 0:
			return at
		case pair(at, "*/"):
			open, at = open-1, at+2
		default:
			at++
		}
	}
	return at
}
