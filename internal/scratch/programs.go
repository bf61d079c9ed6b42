package scratch

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	embedded "github.com/fergusstrange/embedded-postgres"
)

// Installed returns the folder of PostgreSQL's server programs: PG_BIN, else the newest that a package
// installed, else the one on PATH. It returns "" if there is none.
func Installed() string {
	if dir := os.Getenv("PG_BIN"); dir != "" {
		return dir
	}
	for _, pattern := range []string{"/usr/lib/postgresql/*/bin/initdb", "/usr/pgsql-*/bin/initdb"} {
		if found, _ := filepath.Glob(pattern); len(found) > 0 {
			return filepath.Dir(slices.Max(found))
		}
	}
	if path, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(path)
	}
	return ""
}

// fetch unpacks a PostgreSQL under dir. The archive is kept in the user's cache.
func fetch(dir string) (string, error) {
	port, err := FreePort()
	if err != nil {
		return "", err
	}
	programs := filepath.Join(dir, "programs")
	// The library has no call that only fetches, and cannot run a server as root. An encoding that does
	// not exist stops it once it has unpacked the programs.
	err = embedded.NewDatabase(embedded.DefaultConfig().Version(embedded.V18).Port(uint32(port)).
		RuntimePath(programs).Encoding("none").Logger(io.Discard)).Start()
	bin := filepath.Join(programs, "bin")
	if _, missing := os.Stat(filepath.Join(bin, "initdb")); missing != nil {
		return "", fmt.Errorf("PostgreSQL is not installed and could not be fetched; install it, or set PG_BIN to its programs: %w", err)
	}
	return bin, nil
}

// locale prefers a linguistic collation, as most real databases have.
func locale() string {
	known, _ := exec.Command("locale", "-a").Output()
	for name := range strings.FieldsSeq(strings.ToLower(string(known))) {
		if name == "en_us.utf8" || name == "en_us.utf-8" {
			return "en_US.UTF-8"
		}
	}
	return "C"
}
