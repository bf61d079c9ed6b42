package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

// Patience bounds every wait. It is no measure of speed.
const Patience = time.Minute

// build links once for all test packages: go build leaves an up-to-date binary alone.
var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("E2E_BINARY"); path != "" {
		return path, nil
	}
	_, file, _, _ := runtime.Caller(0)
	root := filepath.Join(file, "..", "..", "..", "..")
	path := filepath.Join(root, ".cache", "accelproxy")
	if raceDetector {
		path = filepath.Join(root, ".cache", "race", "accelproxy")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if out, err := exec.Command("go", "build", "-C", root, "-buildvcs=false", "-ldflags=-w", fmt.Sprint("-race=", raceDetector),
		"-o", path, "./cmd/accelproxy").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return path, nil
})

// Binary is the path of accelproxy, built from this tree unless E2E_BINARY names one. Go's test cache does
// not see it change, so pass -count=1.
func Binary(tb testing.TB) string {
	tb.Helper()
	path, err := build()
	require.NoError(tb, err)
	return path
}

// Run runs a command to its end, and returns all that it printed.
func Run(tb testing.TB, args ...string) (string, error) {
	tb.Helper()
	out, err := exec.CommandContext(tb.Context(), Binary(tb), args...).CombinedOutput()
	failOnRace(tb, string(out))
	return string(out), err
}

// failOnRace reads the output, because a process that is killed, or is another's child, has no exit status to tell by.
func failOnRace(tb testing.TB, output string) {
	if _, report, found := strings.Cut(output, "WARNING: DATA RACE"); found {
		tb.Errorf("a data race in accelproxy:%s", report)
	}
}

// Process is a running command.
type Process struct {
	PID   int
	cmd   *exec.Cmd
	log   string
	ended chan struct{}
}

// Launch starts a command that is stopped with the test. Its output is shown if the test fails.
func Launch(tb testing.TB, args ...string) *Process {
	tb.Helper()
	return launch(tb, Binary(tb), args)
}

func launch(tb testing.TB, program string, args []string) *Process {
	tb.Helper()
	log, err := os.Create(filepath.Join(tb.TempDir(), "log"))
	require.NoError(tb, err)
	defer log.Close()
	p := &Process{cmd: exec.Command(program, args...), log: log.Name(), ended: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	require.NoError(tb, p.cmd.Start())
	p.PID = p.cmd.Process.Pid
	go func() {
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	tb.Cleanup(func() {
		p.Stop()
		if failOnRace(tb, p.Log()); tb.Failed() {
			tb.Logf("accelproxy %s:\n%s", args[0], p.Log())
		}
	})
	return p
}

// Log is what the process has printed.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.log)
	return string(log)
}

// Stop sends SIGTERM, waits, and returns the exit status.
func (p *Process) Stop() int {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.ended:
	case <-time.After(Patience):
		p.Kill()
	}
	return p.cmd.ProcessState.ExitCode()
}

// Kill sends SIGKILL and waits.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.ended
}

// Await polls until done, and fails the test if the process ends first.
func (p *Process) Await(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	deadline := time.After(Patience)
	for !done() {
		select {
		case <-p.ended:
			tb.Fatalf("accelproxy ended before %s", what)
		case <-deadline:
			tb.Fatalf("gave up waiting until %s", what)
		case <-time.After(20 * time.Millisecond):
		}
	}
}
