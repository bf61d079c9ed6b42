// Package tether runs a server that ends with the process that started it, however that ends.
package tether

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"
)

// startTimeout includes a first download.
const startTimeout = 5 * time.Minute

// Server is such a process.
type Server struct {
	lifeline io.Closer
	exited   chan error
}

// Script is the path of one of the project's scripts.
func Script(name string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "..", "..", "..", "scripts", name)
}

// Start runs a command with some more variables, and waits until it is ready.
func Start(command, env []string, ready func(context.Context) bool) (*Server, error) {
	const untilInputEnds = `exec 3<&0; "$0" "$@" & server=$!; (cat <&3; kill $server) >/dev/null 2>&1 & wait $server`
	cmd := exec.Command("bash", append([]string{"-c", untilInputEnds}, command...)...)
	log, err := os.CreateTemp("", "server-log")
	if err != nil {
		return nil, err
	}
	defer os.Remove(log.Name())
	defer log.Close()
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), log, log
	s := &Server{exited: make(chan error, 1)}
	if s.lifeline, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() { s.exited <- cmd.Wait(); close(s.exited) }()
	if err := s.await(ready); err != nil {
		s.Close()
		output, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("starting %s: %w\n%s", filepath.Base(command[0]), err, output)
	}
	return s, nil
}

func (s *Server) await(ready func(context.Context) bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for !ready(ctx) {
		select {
		case err := <-s.exited:
			return errors.Join(errors.New("it exited"), err)
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
	return nil
}

// Close stops it.
func (s *Server) Close() {
	_ = s.lifeline.Close()
	<-s.exited
}
