package changelog

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"
)

// KafkaConfig says how to reach a topic.
type KafkaConfig struct {
	// Brokers are HOST:PORT addresses.
	Brokers []string
	// Topic is by default named after the slot and the source.
	Topic string
	// TLS is implied by any of the files.
	TLS                       bool
	CAFile, CertFile, KeyFile string
	// SASL is plain, scram-sha-256, scram-sha-512 or "".
	SASL, User, Password string
}

// Validate reports a setting that can never work.
func (c KafkaConfig) Validate() error {
	_, err := c.transport()
	return err
}

func (c KafkaConfig) transport() (t *kafka.Transport, err error) {
	for _, broker := range c.Brokers {
		if _, _, err := net.SplitHostPort(broker); err != nil {
			return nil, fmt.Errorf("the Kafka broker %q is not HOST:PORT", broker)
		}
	}
	t = &kafka.Transport{ClientID: "accelproxy"}
	switch strings.ToLower(c.SASL) {
	case "":
	case "plain":
		t.SASL = plain.Mechanism{Username: c.User, Password: c.Password}
	case "scram-sha-256":
		t.SASL, err = scram.Mechanism(scram.SHA256, c.User, c.Password)
	case "scram-sha-512":
		t.SASL, err = scram.Mechanism(scram.SHA512, c.User, c.Password)
	default:
		err = fmt.Errorf("the SASL mechanism %q is none of plain, scram-sha-256 and scram-sha-512", c.SASL)
	}
	if err == nil && (c.TLS || c.CAFile+c.CertFile+c.KeyFile != "") {
		t.TLS, err = c.tls()
	}
	return t, err
}

func (c KafkaConfig) tls() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("reading Kafka's certificate authority: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", c.CAFile)
		}
	}
	if c.CertFile+c.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("reading the certificate for Kafka: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
