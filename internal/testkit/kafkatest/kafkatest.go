// Package kafkatest gives tests a real Apache Kafka, from scripts/kafka. A missing broker fails the test.
package kafkatest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/segmentio/kafka-go"
)

// startTimeout includes the first download of Kafka.
const startTimeout = 5 * time.Minute

// Broker is a running Kafka. It ends with the process that started it, however that ends.
type Broker struct {
	Address  string
	lifeline io.Closer
	exited   chan error
}

// FreeAddress returns a loopback address on which nothing listens.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// Start waits until the broker answers at an address from FreeAddress. listeners and properties are added to its own.
func Start(address, listeners string, properties ...string) (*Broker, error) {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	_, here, _, _ := runtime.Caller(0)
	script := filepath.Join(filepath.Dir(here), "..", "..", "..", "scripts", "kafka")
	const untilInputEnds = `exec 3<&0; "$0" "$@" & broker=$!; (cat <&3; kill $broker) >/dev/null 2>&1 & wait $broker`
	cmd := exec.Command("bash", append([]string{"-c", untilInputEnds, script, port}, properties...)...)
	log, err := os.CreateTemp("", "kafka-log")
	if err != nil {
		return nil, err
	}
	defer os.Remove(log.Name())
	defer log.Close()
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "KAFKA_LISTENERS="+listeners), log, log
	b := &Broker{Address: address, exited: make(chan error, 1)}
	if b.lifeline, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() { b.exited <- cmd.Wait(); close(b.exited) }()
	if err := b.await(); err != nil {
		b.Close()
		output, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("starting Kafka: %w\n%s", err, output)
	}
	return b, nil
}

func (b *Broker) await() error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		if conn, err := kafka.DialContext(ctx, "tcp", b.Address); err == nil {
			_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
			brokers, _ := conn.Brokers()
			if _ = conn.Close(); len(brokers) > 0 {
				return nil
			}
		}
		select {
		case err := <-b.exited:
			return errors.Join(errors.New("it exited"), err)
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Close stops the broker and removes its files.
func (b *Broker) Close() {
	_ = b.lifeline.Close()
	<-b.exited
}
