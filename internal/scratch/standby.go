package scratch

import (
	"os"
	"path/filepath"
)

// Standby starts a server that follows this one through a physical slot, and keeps its failover slots where
// PostgreSQL has those.
func (s *Server) Standby() (_ *Server, err error) {
	dir, err := os.MkdirTemp("", "accelproxy-pg-")
	if err != nil {
		return nil, err
	}
	standby := &Server{Bin: s.Bin, Data: filepath.Join(dir, "data"), Dir: dir, owner: s.owner, password: s.password}
	if err := standby.follow(s); err != nil {
		standby.Close()
		return nil, err
	}
	return standby, nil
}

func (s *Server) follow(primary *Server) (err error) {
	if err := s.own(s.Dir); err != nil {
		return err
	}
	if err := s.watch(); err != nil {
		return err
	}
	if err := s.run("pg_basebackup", "-d", primary.URL("postgres"), "-D", s.Data, "-R", "-C", "-S", "standby", "-c", "fast", "--no-sync"); err != nil {
		return err
	}
	if s.Port, err = FreePort(); err != nil {
		return err
	}
	return s.Restart()
}
