// Package kafkatest gives tests a real Apache Kafka, from scripts/kafka. A missing broker fails the test.
package kafkatest

import (
	"context"
	"net"
	"time"

	"accelproxy/internal/testkit/tether"

	"github.com/segmentio/kafka-go"
)

// Broker is a running Kafka. Close stops it and removes its files.
type Broker struct {
	Address string
	*tether.Server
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
	server, err := tether.Start(append([]string{tether.Script("kafka"), port}, properties...), []string{"KAFKA_LISTENERS=" + listeners}, func(ctx context.Context) bool {
		conn, err := kafka.DialContext(ctx, "tcp", address)
		if err != nil {
			return false
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
		brokers, _ := conn.Brokers()
		return len(brokers) > 0
	})
	return &Broker{address, server}, err
}
