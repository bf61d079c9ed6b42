package incremental_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"accelproxy/internal/testkit/kafkatest"
	"accelproxy/internal/testkit/nettest"
	"accelproxy/internal/testkit/pgtest"
)

// broker has two more listeners: one that asks for TLS and a password, and one that clients reach through a gate.
type broker struct {
	*kafkatest.Broker
	secure, gate, behindGate string
	dir                      string
}

var started *broker

// gate is held by the one test that opens it.
var gate sync.Mutex

var sharedBroker = sync.OnceValues(func() (b *broker, err error) {
	b = new(broker)
	var plain string
	for _, address := range []*string{&plain, &b.secure, &b.gate, &b.behindGate} {
		if *address, err = kafkatest.FreeAddress(); err != nil {
			return nil, err
		}
	}
	if b.dir, err = os.MkdirTemp("", "kafka-tls"); err != nil {
		return nil, err
	}
	if err = b.writeCertificate(); err != nil {
		return nil, err
	}
	b.Broker, err = kafkatest.Start(plain, fmt.Sprintf("SECURE://%s,GATED://%s", b.secure, b.behindGate),
		fmt.Sprintf("advertised.listeners=PLAINTEXT://%s,SECURE://%s,GATED://%s", plain, b.secure, b.gate),
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL,GATED:PLAINTEXT",
		"ssl.keystore.type=PEM", "ssl.keystore.location="+filepath.Join(b.dir, "pair.pem"), "sasl.enabled.mechanisms=PLAIN",
		`listener.name.secure.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_app="sesame";`)
	if err == nil {
		started = b
	}
	return b, err
})

// writeCertificate borrows the standard library's certificate for 127.0.0.1.
func (b *broker) writeCertificate() error {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(b.dir, "pair.pem"), append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})...), 0o600)
}

func TestMain(m *testing.M) {
	code := m.Run()
	if started != nil {
		started.Close()
		_ = os.RemoveAll(started.dir)
	}
	if err := goleak.Find(); code == 0 && err != nil {
		fmt.Println(err)
		code = 1
	}
	os.Exit(code)
}

// overKafka makes a rig that is not yet started use the shared broker.
func (r *rig) overKafka() *broker {
	b, err := sharedBroker()
	require.NoError(r, err)
	r.config.Kafka.Brokers = []string{b.Address}
	r.config.Kafka.Topic = fmt.Sprintf("%s_%d", r.db.Name, r.db.Server.Port)
	return b
}

// overBothLogs runs a test with the direct log and with Kafka, on a rig that is not yet started.
func overBothLogs(t *testing.T, database func(testing.TB) *pgtest.DB, test func(r *rig)) {
	t.Parallel()
	for _, log := range []string{"direct", "kafka"} {
		t.Run(log, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, database(t))
			if log == "kafka" {
				r.overKafka()
			}
			test(r)
		})
	}
}

// openGate relays connections to the broker until shut is called.
func (b *broker) openGate(t *testing.T) (shut func()) {
	return nettest.Listen(t, b.gate, b.behindGate).Close
}
