package changelog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/segmentio/kafka-go"
)

const (
	// requestTimeout allows for a distant cluster, where a new connection takes a dozen round trips.
	requestTimeout, dialTimeout = 30 * time.Second, 10 * time.Second
	// appendEvery lets small commits share a message.
	appendEvery = 5 * time.Millisecond
	// A record of backlogBytes shows a backlog, which must not wait for that.
	backlogBytes = 64 << 10
	fetchWait    = 500 * time.Millisecond
	fetchBytes   = 8 << 20
)

// Latest is the offset at which a reader with no history starts.
const Latest = -1

// Topic is a log in partition 0 of a Kafka topic. One partition keeps commits in order.
type Topic struct {
	config    KafkaConfig
	transport *kafka.Transport
	client    kafka.Client
	name      string
	stored    atomic.Uint64
}

// NewTopic does not connect. A Topic serves one writer or one reader, which calls Ready first.
func NewTopic(config KafkaConfig) *Topic {
	return &Topic{config: config, client: kafka.Client{Addr: kafka.TCP(config.Brokers...), Timeout: requestTimeout}}
}

// Close ends the connections.
func (t *Topic) Close() {
	if t.transport != nil {
		t.transport.CloseIdleConnections()
	}
}

// reconnect starts afresh, since a transport answers from what it knew before.
func (t *Topic) reconnect() error {
	transport, err := t.config.transport()
	if err != nil {
		return err
	}
	t.Close()
	// The transport's deadline for metadata is its MetadataTTL.
	transport.MetadataTopics, transport.MetadataTTL, transport.DialTimeout = []string{t.name}, requestTimeout, dialTimeout
	t.transport, t.client.Transport = transport, transport
	return nil
}

func (t *Topic) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the Kafka topic %s at %s: %w", t.name, t.client.Addr, err)
}

// Ready creates the topic if it is missing.
func (t *Topic) Ready(ctx context.Context, identity string) error {
	t.name = cmp.Or(t.config.Topic, identity)
	t.stored.Store(0)
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := t.ensure(ctx)
		// A new topic takes a moment to get its leader.
		if errors.Is(err, kafka.UnknownTopicOrPartition) || errors.Is(err, kafka.NotLeaderForPartition) || errors.Is(err, kafka.LeaderNotAvailable) {
			return struct{}{}, err
		}
		return struct{}{}, backoff.Permanent(err)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)))
	return t.wrap(err)
}

func (t *Topic) ensure(ctx context.Context) error {
	if err := t.reconnect(); err != nil {
		return err
	}
	known, err := t.client.Metadata(ctx, &kafka.MetadataRequest{Topics: []string{t.name}})
	if err != nil {
		return err
	}
	if len(known.Topics) == 1 && !errors.Is(known.Topics[0].Error, kafka.UnknownTopicOrPartition) {
		_, err = t.offset(ctx, kafka.LastOffsetOf(0))
		return cmp.Or(known.Topics[0].Error, err)
	}
	created, err := t.client.CreateTopics(ctx, &kafka.CreateTopicsRequest{
		Topics: []kafka.TopicConfig{{Topic: t.name, NumPartitions: 1, ReplicationFactor: -1}}})
	if err == nil && !errors.Is(created.Errors[t.name], kafka.TopicAlreadyExists) {
		err = created.Errors[t.name]
	}
	return cmp.Or(err, error(kafka.LeaderNotAvailable))
}

func (t *Topic) offset(ctx context.Context, which kafka.OffsetRequest) (int64, error) {
	listed, err := t.client.ListOffsets(ctx, &kafka.ListOffsetsRequest{Topics: map[string][]kafka.OffsetRequest{t.name: {which}}})
	if err != nil {
		return 0, err
	}
	for _, p := range listed.Topics[t.name] {
		return max(p.FirstOffset, p.LastOffset), p.Error
	}
	return 0, kafka.UnknownTopicOrPartition
}

// Append returns when all in-sync replicas have the record.
func (t *Topic) Append(ctx context.Context, record Record) error {
	start := time.Now()
	for _, fragment := range fragments(record, rand.Uint64()) {
		produced, err := t.client.Produce(ctx, &kafka.ProduceRequest{Topic: t.name, RequiredAcks: kafka.RequireAll,
			Records: kafka.NewRecordReader(kafka.Record{Time: start, Value: kafka.NewBytes(fragment)})})
		if err == nil {
			err = produced.Error
		}
		if err != nil {
			return t.wrap(err)
		}
	}
	t.stored.Store(record.To)
	if len(record.Frames) < backlogBytes {
		time.Sleep(appendEvery - time.Since(start))
	}
	return nil
}

// Stored implements Writer.
func (t *Topic) Stored() uint64 { return t.stored.Load() }

// Read passes on each record from an offset, with the offset at which it starts, until there is an error. When
// the offset is gone it goes on from the oldest: the records' positions show whether anything was lost. proceed
// is asked between fetches.
func (t *Topic) Read(ctx context.Context, offset int64, take func(Record, int64) error, proceed func() error) (err error) {
	if offset == Latest {
		offset, err = t.offset(ctx, kafka.LastOffsetOf(0))
	}
	parts := assembler{}
	for err == nil {
		var fetched *kafka.FetchResponse
		fetched, err = t.client.Fetch(ctx, &kafka.FetchRequest{
			Topic: t.name, Offset: offset, MinBytes: 1, MaxBytes: fetchBytes, MaxWait: fetchWait})
		switch {
		case err != nil:
		case errors.Is(fetched.Error, kafka.OffsetOutOfRange):
			offset, err = t.offset(ctx, kafka.FirstOffsetOf(0))
		case fetched.Error != nil:
			err = fetched.Error
		default:
			offset, err = parts.drain(fetched.Records, offset, take)
		}
		if err == nil {
			err = proceed()
		}
	}
	return t.wrap(err)
}

// drain returns the next offset to fetch.
func (a assembler) drain(messages kafka.RecordReader, offset int64, take func(Record, int64) error) (int64, error) {
	for {
		message, err := messages.ReadRecord()
		if errors.Is(err, io.EOF) {
			return offset, nil
		} else if err != nil {
			return offset, err
		}
		value, err := kafka.ReadAll(message.Value)
		if message.Value != nil {
			_ = message.Value.Close()
		}
		if err != nil {
			return offset, err
		}
		if message.Offset < offset {
			continue
		}
		offset = message.Offset + 1
		whole, err := a.add(value, message.Offset)
		if whole != nil {
			var record Record
			if record, err = decodeRecord(whole.body); err == nil {
				err = take(record, whole.offset)
			}
		}
		if err != nil {
			return offset, err
		}
	}
}
