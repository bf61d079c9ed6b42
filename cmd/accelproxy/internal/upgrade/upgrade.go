// Package upgrade passes the listeners and the data folder's lock to a newly started binary, and keeps systemd and
// the PID file informed of which process is in charge.
package upgrade

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/cloudflare/tableflip"
	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/google/renameio/v2"
)

const (
	// predecessorsVariable lists the processes that have handed over, and still serve their clients.
	predecessorsVariable = "ACCELPROXY_PREDECESSORS"
	pidFile              = "accelproxy.pid"
)

// Process is this one. There can be only one.
type Process struct {
	flip         *tableflip.Upgrader
	predecessors []*os.Process
	// forgetParent has tableflip take the previous process for gone.
	forgetParent func()
	pidPath      string
	upgrading    sync.Mutex
}

// Begin takes up what a previous process has passed on, if anything.
func Begin() (p *Process, err error) {
	p = &Process{forgetParent: func() {}}
	for field := range strings.FieldsSeq(os.Getenv(predecessorsVariable)) {
		// On Linux this holds on to the process, so that a signal never reaches another that has got its number.
		if pid, err := strconv.Atoi(field); err == nil && pid > 1 {
			if process, err := os.FindProcess(pid); err == nil {
				p.predecessors = append(p.predecessors, process)
			}
		}
	}
	if os.Getenv(predecessorsVariable) != "" {
		if p.forgetParent, err = interposeParentPipe(); err != nil {
			return nil, fmt.Errorf("taking over from the previous process: %w", err)
		}
	}
	p.flip, err = tableflip.New(tableflip.Options{})
	return p, err
}

// Upgraded reports that a previous process is waiting for Ready.
func (p *Process) Upgraded() bool { return p.flip.HasParent() }

// Listen inherits the listener on an address, or calls listen.
func (p *Process) Listen(address string, listen func() (net.Listener, error)) (net.Listener, error) {
	listener, err := p.flip.Listener("inherited", address)
	if listener != nil || err != nil {
		return listener, err
	}
	if listener, err = listen(); err != nil {
		return nil, err
	}
	return listener, p.flip.AddListener("inherited", address, listener.(tableflip.Listener))
}

// Lock inherits the lock on a folder, or calls lock. The folder is free once every process has closed the file.
func (p *Process) Lock(dir string, lock func(string) (*os.File, error)) (*os.File, error) {
	p.pidPath = filepath.Join(dir, pidFile)
	file, err := p.flip.File(dir)
	if file != nil || err != nil {
		return file, err
	}
	if file, err = lock(dir); err != nil {
		return nil, err
	}
	return file, p.flip.AddFile(dir, file)
}

// Ready puts this process in charge.
func (p *Process) Ready() error {
	// Neither is worth refusing clients for, as a full disk would have it.
	_ = renameio.WriteFile(p.pidPath, fmt.Appendln(nil, os.Getpid()), 0o644)
	_, _ = daemon.SdNotify(false, fmt.Sprintf("MAINPID=%d\n%s", os.Getpid(), daemon.SdNotifyReady))
	p.forgetParent()
	return p.flip.Ready()
}

// Upgrade starts the installed binary with our arguments, and returns when it is ready. After an error this process
// is still in charge.
func (p *Process) Upgrade() error {
	if os.Getpid() == 1 {
		return errors.New("a container ends with its first process: start a new container instead")
	}
	p.upgrading.Lock()
	defer p.upgrading.Unlock()
	pids := []string{strconv.Itoa(os.Getpid())}
	for _, process := range p.predecessors {
		if alive(process) {
			pids = append(pids, strconv.Itoa(process.Pid))
		}
	}
	if err := os.Setenv(predecessorsVariable, strings.Join(pids, " ")); err != nil {
		return err
	}
	if err := p.flip.Upgrade(); err != nil {
		return err
	}
	p.predecessors, p.pidPath = nil, ""
	return nil
}

// Stop lets go of the listeners, and asks the predecessors to drain their clients too. wait gives them the time.
func (p *Process) Stop(drain time.Duration) (wait func()) {
	p.flip.Stop()
	<-p.flip.Exit()
	p.upgrading.Lock()
	defer p.upgrading.Unlock()
	for _, process := range p.predecessors {
		_ = process.Signal(syscall.SIGTERM)
	}
	deadline := time.Now().Add(drain + time.Second)
	return func() {
		for _, process := range p.predecessors {
			for alive(process) && time.Now().Before(deadline) {
				time.Sleep(20 * time.Millisecond)
			}
		}
		_ = os.Remove(p.pidPath)
	}
}

func alive(process *os.Process) bool { return process.Signal(syscall.Signal(0)) == nil }
