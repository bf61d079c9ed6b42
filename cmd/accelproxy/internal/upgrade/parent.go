package upgrade

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// parentPipe is the descriptor on which tableflip reads the names of the inherited files, and then waits for the
// previous process to end.
const parentPipe = 4

// interposeParentPipe puts a pipe of our own in its place. tableflip refuses an upgrade while the previous process
// lives, and ours lives as long as its last client, which with a connection pool can be days.
func interposeParentPipe() (end func(), _ error) {
	original, err := unix.FcntlInt(parentPipe, unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer read.Close()
	if err := unix.Dup2(int(read.Fd()), parentPipe); err != nil {
		return nil, err
	}
	unix.CloseOnExec(parentPipe - 1)
	unix.CloseOnExec(parentPipe)
	go func() {
		from := os.NewFile(uintptr(original), "parent")
		_, _ = io.Copy(write, from)
		_, _ = from.Close(), write.Close()
	}()
	return func() { _ = write.Close() }, nil
}
