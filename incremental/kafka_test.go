package incremental_test

import (
	"bytes"
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/incremental"
	"accelproxy/internal/replica"
	"accelproxy/internal/testkit/pgtest"
)

func kafkaRig(t *testing.T) (*rig, *broker) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), oneTable)
	return r, r.overKafka()
}

func (r *rig) topic() *kafka.Conn {
	conn, err := kafka.DialLeader(r.Context(), "tcp", r.config.Kafka.Brokers[0], r.config.Kafka.Topic, 0)
	require.NoError(r, err)
	r.Cleanup(func() { _ = conn.Close() })
	require.NoError(r, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

func (r *rig) messages() (values [][]byte) {
	conn := r.topic()
	last, err := conn.ReadLastOffset()
	require.NoError(r, err)
	for int64(len(values)) < last {
		batch := conn.ReadBatch(1, 8<<20)
		for message, err := batch.ReadMessage(); err == nil; message, err = batch.ReadMessage() {
			values = append(values, message.Value)
		}
		require.NoError(r, batch.Close())
	}
	return values
}

// capture runs the producer alone, and makes the rig a follower.
func (r *rig) capture() {
	ctx, cancel := context.WithCancel(r.Context())
	config := r.config
	config.DataDir, r.config.Follow = r.TempDir(), true
	var running sync.WaitGroup
	running.Go(func() {
		assert.NoError(r, incremental.Capture(ctx, config, slog.New(slog.NewTextHandler(r.Output(), nil))))
	})
	r.Cleanup(func() { cancel(); running.Wait() })
}

func TestDuplicatesAreDropped(t *testing.T) {
	r, _ := kafkaRig(t)
	r.exec("CREATE TABLE log (v text); ALTER TABLE log REPLICA IDENTITY FULL")
	before := r.start().same("log")
	r.exec("INSERT INTO log SELECT repeat('x', 1000) || i FROM generate_series(1, 2000) i", "INSERT INTO log VALUES ('a')")
	r.fresh("log")
	conn := r.topic()
	for _, value := range r.messages() {
		_, err := conn.WriteMessages(kafka.Message{Value: value})
		require.NoError(t, err)
	}
	r.exec("INSERT INTO log VALUES ('b')")
	require.Equal(t, before.Name, r.fresh("log").Name)
}

func TestFollowerAndLostTopic(t *testing.T) {
	r, _ := kafkaRig(t)
	r.exec("CREATE TABLE other (id int PRIMARY KEY)")
	r.capture()
	r.config.Tables = []string{"public.t"}
	before := r.start().same("t")
	require.Equal(t, replica.NotAccelerated, r.refusal("other"))
	r.stop()
	r.exec(change)
	require.Equal(t, before.Name, r.start().same("t").Name)
	require.True(t, r.holds("count(*) = 1 FROM pg_replication_slots WHERE database = current_database()"))
	require.True(t, r.holds("count(*) = 2 FROM pg_publication_rel"))

	r.stop()
	r.exec(change)
	r.acknowledged()
	require.NoError(t, r.topic().DeleteTopics(r.config.Kafka.Topic))
	r.exec(change)
	require.NotEqual(t, before.Name, r.start().same("t").Name)
}

func TestBrokerDown(t *testing.T) {
	r, b := kafkaRig(t)
	gate.Lock()
	defer gate.Unlock()
	r.config.Kafka.Brokers = []string{b.gate}
	shut := b.openGate(t)
	before := r.start().same("t")
	shut()
	r.exec(change)
	r.problem("Kafka")
	require.Equal(t, replica.Behind, r.refusal("t"))
	defer b.openGate(t)()
	require.Equal(t, before.Name, r.same("t").Name)
}

func TestKafkaWithTLSAndSASL(t *testing.T) {
	r, b := kafkaRig(t)
	r.config.Kafka = incremental.Kafka{Brokers: []string{b.secure}, CAFile: filepath.Join(b.dir, "pair.pem"), SASL: "PLAIN", User: "app", Password: "typo"}
	r.start().problem("Authentication")
	r.stop()
	r.config.Kafka.Password = "sesame"
	r.start().same("t")
	r.exec(change)
	r.fresh("t")
}

func TestExcludedColumnsStayOnTheSource(t *testing.T) {
	r, _ := kafkaRig(t)
	r.exec(`CREATE TABLE people (id int PRIMARY KEY, ssn text, name text) PARTITION BY HASH (id);
		CREATE TABLE leaf PARTITION OF people FOR VALUES WITH (modulus 1, remainder 0);
		ALTER TABLE leaf REPLICA IDENTITY FULL; INSERT INTO people VALUES (1, 'hidden', 'a')`)
	r.config.ExcludeColumns = []string{"public.people.SSN", "public.t.id"}
	r.start().same("leaf")
	r.exec("UPDATE people SET name = 'shown', ssn = 'hidden too'", "ALTER TABLE people RENAME ssn TO code", "UPDATE people SET id = 2")
	r.same("leaf")
	r.stop()
	r.exec("INSERT INTO people VALUES (3, 'hidden still', 'c')")
	require.Equal(t, map[int16]replica.Column{1: {Digits: 1}, 3: {}}, r.start().same("leaf").Columns)
	all := bytes.Join(r.messages(), nil)
	require.Contains(t, string(all), "shown")
	require.NotContains(t, string(all), "hidden")
	r.eventually("t is unsupported", func() bool { return r.table("t").State == replica.Unsupported })
	require.Contains(t, r.table("t").Reason, `"id": it is excluded`)
}
