package direct

import (
	"slices"
	"strings"
)

// LoginError words a failed login without "server refused TLS connection", if the attempt without TLS gave the real
// cause. pgconn prints a heading and a line for each attempt, and has no type for that refusal.
func LoginError(err error) error {
	if err == nil {
		return nil
	}
	lines := slices.DeleteFunc(strings.Split(err.Error(), "\n"), func(line string) bool { return strings.HasSuffix(line, "server refused TLS connection") })
	if len(lines) < 2 {
		return err
	}
	return reworded{strings.Join(lines, "\n"), err}
}

type reworded struct {
	text  string
	cause error
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.cause }
