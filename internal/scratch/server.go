package scratch

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// DefaultPassword is the superuser's and the service role's, unless Options name another.
const DefaultPassword = "scratch"

// Options change a server from the default: wal_level=logical, no fsync, a bound on what slots retain, TLS for
// whoever asks, and SCRAM for the superuser and the service role. Roles that are created later need no password.
type Options struct {
	// Settings go into postgresql.conf.
	Settings map[string]string
	// HBA lines go before the default lines of pg_hba.conf.
	HBA []string
	// Files are written into the data directory, such as server.crt and server.key.
	Files map[string][]byte
	// Password, if set, replaces DefaultPassword, and every role is asked for one.
	Password string
	// Plain offers no TLS and, without a Password, trusts every role.
	Plain bool
}

// Server is a PostgreSQL whose superuser is postgres.
type Server struct {
	Port int
	// Bin holds its programs, Data its files, and Dir its Unix socket.
	Bin, Data, Dir string

	password string
	owner    *syscall.Credential
	reaper   *exec.Cmd
	lifeline io.Closer
}

// reap waits for the end of its input, which also comes when its parent is killed.
const reap = `read -r bin; cat; "$bin/pg_ctl" stop -D "$0/data" -m immediate; rm -rf "$0"`

// Start creates a server and waits until it takes connections.
func Start(options Options) (*Server, error) {
	account, err := owner()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "accelproxy-pg-")
	if err != nil {
		return nil, err
	}
	s := &Server{Bin: Installed(), Data: filepath.Join(dir, "data"), Dir: dir, owner: account, password: cmp.Or(options.Password, DefaultPassword)}
	if err := s.create(options); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) create(options Options) (err error) {
	if err := s.own(s.Dir); err != nil {
		return err
	}
	if s.Bin == "" {
		if s.Bin, err = fetch(s.Dir); err != nil {
			return err
		}
	}
	if err := s.watch(); err != nil {
		return err
	}
	if err := s.initialize(options); err != nil {
		return err
	}
	// Another process can take the port before the server does.
	for range 3 {
		if s.Port, err = FreePort(); err != nil {
			return err
		}
		if err = s.Restart(); err == nil {
			break
		}
	}
	return err
}

func (s *Server) watch() error {
	reaper := s.command("/bin/sh", "-c", reap, s.Dir)
	lifeline, err := reaper.StdinPipe()
	if err != nil {
		return err
	}
	if err := reaper.Start(); err != nil {
		return err
	}
	s.reaper, s.lifeline = reaper, lifeline
	_, err = fmt.Fprintln(lifeline, s.Bin)
	return err
}

func (s *Server) initialize(options Options) error {
	if err := s.write(filepath.Join(s.Dir, "password"), []byte(s.password)); err != nil {
		return err
	}
	if err := s.run("initdb", "-D", s.Data, "-U", "postgres", "--pwfile", "password", "-E", "UTF8", "--locale", locale(), "--no-sync"); err != nil {
		return err
	}
	if err := s.createServiceRole(); err != nil {
		return err
	}
	settings := map[string]string{
		"listen_addresses": "127.0.0.1", "unix_socket_directories": s.Dir, "wal_level": "logical", "fsync": "off",
		"max_replication_slots": "64", "max_wal_senders": "64", "max_connections": "200", "max_slot_wal_keep_size": "20GB",
		"timezone": "UTC", "datestyle": "iso, mdy", "lc_messages": "C", "ssl": strconv.FormatBool(!options.Plain),
	}
	maps.Copy(settings, options.Settings)
	conf, err := os.ReadFile(filepath.Join(s.Data, "postgresql.conf"))
	if err != nil {
		return err
	}
	for name, value := range settings {
		conf = fmt.Appendf(conf, "%s = '%s'\n", name, strings.ReplaceAll(value, "'", "''"))
	}
	certificate, err := Certificate{}.Sign(Loopback())
	if err != nil {
		return err
	}
	files := map[string][]byte{"postgresql.conf": conf, "pg_hba.conf": options.hba(), "server.crt": certificate.CertPEM, "server.key": certificate.KeyPEM}
	maps.Copy(files, options.Files)
	for name, content := range files {
		if err := s.write(filepath.Join(s.Data, name), content); err != nil {
			return err
		}
	}
	return nil
}

func (o Options) hba() []byte {
	lines := []byte(strings.Join(o.HBA, "\n") + "\n")
	admit := func(roles, method string) {
		lines = fmt.Appendf(lines, "local all %[1]s %[2]s\nhost all,replication %[1]s 127.0.0.0/8 %[2]s\n", roles, method)
	}
	switch {
	case o.Password != "":
		admit("all", "scram-sha-256")
	case o.Plain:
		admit("all", "trust")
	default:
		admit("postgres,"+ServiceRole, "scram-sha-256")
		admit("all", "trust")
	}
	return lines
}

// Address is the server's host and port.
func (s *Server) Address() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(s.Port)) }

// URL connects to a database as the superuser.
func (s *Server) URL(database string) string {
	u := url.URL{Scheme: "postgres", User: url.UserPassword("postgres", s.password), Host: s.Address(), Path: "/" + database}
	return u.String()
}

// Stop shuts the server down and keeps its files.
func (s *Server) Stop() error { return s.run("pg_ctl", "stop", "-D", s.Data, "-m", "fast") }

// Crash stops the server without a checkpoint.
func (s *Server) Crash() error { return s.run("pg_ctl", "stop", "-D", s.Data, "-m", "immediate") }

// Restart starts the server on its port, after stopping it if it runs.
func (s *Server) Restart() error {
	err := s.run("pg_ctl", "restart", "-D", s.Data, "-m", "fast", "-l", "log", "-o", "-p "+strconv.Itoa(s.Port))
	if err != nil {
		return fmt.Errorf("%w\n%s", err, s.Log())
	}
	return nil
}

// Log is what the server has logged.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.Dir, "log"))
	return string(log)
}

// Close stops the server and removes its files.
func (s *Server) Close() {
	if s.reaper != nil {
		_ = s.lifeline.Close()
		_ = s.reaper.Wait()
	}
	_ = os.RemoveAll(s.Dir)
}

// command has its own process group, so that Ctrl-C reaches only our caller.
func (s *Server) command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.SysProcAttr = s.Dir, &syscall.SysProcAttr{Credential: s.owner, Setpgid: true}
	return cmd
}

func (s *Server) run(program string, args ...string) error {
	if out, err := s.command(filepath.Join(s.Bin, program), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return nil
}

func (s *Server) write(path string, content []byte) error {
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return err
	}
	return s.own(path)
}

// FreePort finds a loopback port that nothing listens on.
func FreePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	return int(listener.Addr().(*net.TCPAddr).AddrPort().Port()), listener.Close()
}
