package scratch

import (
	"bytes"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// ServiceRole is the proxy's login, with the rights that docs/production.md gives it and the superuser's password.
const ServiceRole = "accelproxy_service"

var alterSystem = regexp.MustCompile(`(?m)^ALTER SYSTEM .*$`)

// createServiceRole runs before the server starts, so it needs neither a port nor a login.
func (s *Server) createServiceRole() error {
	single := s.command(filepath.Join(s.Bin, "postgres"), "--single", "-D", s.Data, "-F", "-c", "exit_on_error=on", "postgres")
	single.Stdin = strings.NewReader(fmt.Sprintf("CREATE ROLE %s LOGIN REPLICATION PASSWORD '%s' IN ROLE pg_read_all_data\n",
		ServiceRole, strings.ReplaceAll(s.password, "'", "''")))
	if out, err := single.CombinedOutput(); err != nil {
		return fmt.Errorf("creating the service role: %w\n%s", err, out)
	}
	return nil
}

// AsService turns the superuser's URL into the service role's. Another role's URL stays as it is.
func AsService(superuser string) string {
	parsed, err := url.Parse(superuser)
	if err != nil || parsed.User.Username() != "postgres" {
		return superuser
	}
	return strings.Replace(superuser, "//postgres", "//"+ServiceRole, 1)
}

// Prepare does for the service role what a DBA does: it runs the script that accelproxy doctor prints, as the
// superuser at a URL. The server's settings stay as the caller chose them.
func (s *Server) Prepare(accelproxy, superuser string) error {
	// Its exit status only says that there is something to fix.
	script, _ := exec.Command(accelproxy, "doctor", "--source", AsService(superuser)).Output()
	if !bytes.Contains(script, []byte("-- FIX")) {
		return nil
	}
	psql := exec.Command(filepath.Join(s.Bin, "psql"), "-qX", "-v", "ON_ERROR_STOP=1", superuser)
	psql.Stdin = bytes.NewReader(alterSystem.ReplaceAll(script, nil))
	if out, err := psql.CombinedOutput(); err != nil {
		return fmt.Errorf("running doctor's script: %w\n%s", err, out)
	}
	return nil
}
