// Package topic carries out scaffold topic, which looks into the Kafka of a running scaffold dev.
package topic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lastcall/lastcall/internal/usage"
)

const (
	patience = 10 * time.Second
	maxValue = 1 << 20
)

// brokers is the value of the flag.
type brokers string

// Command returns scaffold topic.
func Command() *cobra.Command {
	var at brokers
	cmd := &cobra.Command{
		Use:   "topic",
		Short: "List, follow and send to the topics of a running scaffold dev",
		Example: `  scaffold topic list
  scaffold topic follow orders.placed
  scaffold topic send orders.placed --key 7 '{"id":"7","item":"tea","quantity":1}'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.PersistentFlags().StringVar((*string)(&at), "brokers", "", "the `ADDRESSES` of another Kafka, which needs no login")
	cmd.AddCommand(at.list(), at.follow(), at.send())
	return cmd
}

func (b *brokers) connect(ctx context.Context, options ...kgo.Opt) (client *kgo.Client, err error) {
	addrs := string(*b)
	if addrs == "" {
		if addrs, err = findBrokers(); err != nil {
			return nil, err
		}
	}
	if client, err = kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(addrs, ",")...))...); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := client.Ping(ctx); err != nil {
		client.Close()
		return nil, fmt.Errorf("reach Kafka at %s: %w", addrs, err)
	}
	return client, nil
}

func (b *brokers) list() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "Print the names of the topics", Args: cobra.NoArgs,
		RunE: usage.Job(func(cmd *cobra.Command, _ []string) error {
			client, err := b.connect(cmd.Context())
			if err != nil {
				return err
			}
			defer client.Close()
			names, err := topicsOf(cmd.Context(), client)
			for _, name := range names {
				fmt.Fprintln(cmd.OutOrStdout(), name)
			}
			return err
		}),
	}
}

func topicsOf(ctx context.Context, client *kgo.Client) (names []string, _ error) {
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	for _, topic := range metadata.Topics {
		if !topic.IsInternal {
			names = append(names, *topic.Topic)
		}
	}
	slices.Sort(names)
	return names, nil
}

// warnIfNew catches a mistyped name, which the embedded Kafka would make a topic of.
func (b *brokers) warnIfNew(cmd *cobra.Command, topic string) error {
	client, err := b.connect(cmd.Context())
	if err != nil {
		return err
	}
	defer client.Close()
	names, err := topicsOf(cmd.Context(), client)
	if err == nil && !slices.Contains(names, topic) {
		fmt.Fprintf(cmd.ErrOrStderr(), "Nothing has used %s yet. The topics are: %s\n", topic, strings.Join(names, ", "))
	}
	return err
}

func (b *brokers) follow() *cobra.Command {
	return &cobra.Command{
		Use: "follow TOPIC", Short: "Print a topic's messages, from its start and as they come, until Ctrl-C", Args: cobra.ExactArgs(1),
		RunE: usage.Job(func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if err := b.warnIfNew(cmd, args[0]); err != nil {
				return err
			}
			client, err := b.connect(ctx, kgo.ConsumeTopics(args[0]), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
			if err != nil {
				return err
			}
			defer client.Close()
			for ctx.Err() == nil {
				if err := printNext(ctx, client, cmd.OutOrStdout()); err != nil && ctx.Err() == nil {
					return err
				}
			}
			return nil
		}),
	}
}

// printNext also notices that the brokers have gone, for which the client would wait for ever.
func printNext(ctx context.Context, client *kgo.Client, out io.Writer) error {
	limited, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	fetches := client.PollFetches(limited)
	for r := range fetches.RecordsAll() {
		line := fmt.Sprintf("%d/%d key=%s", r.Partition, r.Offset, printable(r.Key))
		for _, h := range r.Headers {
			line += fmt.Sprintf(" %s=%s", printable([]byte(h.Key)), printable(h.Value))
		}
		if _, err := fmt.Fprintf(out, "%s\t%s\n", line, printable(r.Value)); err != nil {
			return err
		}
	}
	if err := fetches.Err(); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if err := client.Ping(ctx); err != nil {
		return fmt.Errorf("the brokers have gone: %w", err)
	}
	return nil
}

// printable quotes what would break the line, or act on a terminal.
func printable(data []byte) string {
	if !utf8.Valid(data) || strings.ContainsFunc(string(data), unicode.IsControl) {
		return strconv.Quote(string(data))
	}
	return string(data)
}

func (b *brokers) send() *cobra.Command {
	var key string
	var headers []string
	cmd := &cobra.Command{
		Use: "send TOPIC VALUE|-", Short: "Send one message; - reads its value from standard input", Args: cobra.ExactArgs(2),
		RunE: usage.Job(func(cmd *cobra.Command, args []string) (err error) {
			record := &kgo.Record{Topic: args[0], Value: []byte(args[1])}
			if args[1] == "-" {
				if record.Value, err = io.ReadAll(io.LimitReader(cmd.InOrStdin(), maxValue+1)); err != nil || len(record.Value) > maxValue {
					return cmp.Or(err, errors.New("the value is over the limit of 1 MiB"))
				}
			}
			if cmd.Flags().Changed("key") {
				record.Key = []byte(key)
			}
			for _, header := range headers {
				name, value, ok := strings.Cut(header, "=")
				if !ok {
					return usage.Error("--header takes NAME=VALUE")
				}
				record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
			}
			return b.produce(cmd, record)
		}),
	}
	cmd.Flags().StringVar(&key, "key", "", "the message's `KEY`")
	cmd.Flags().StringArrayVar(&headers, "header", nil, "a header, as `NAME=VALUE`; it can be repeated")
	return cmd
}

func (b *brokers) produce(cmd *cobra.Command, record *kgo.Record) error {
	if err := b.warnIfNew(cmd, record.Topic); err != nil {
		return err
	}
	// A key goes to the partition that the service's own producer gives it.
	partitioner := kgo.StickyKeyPartitioner(kgo.SaramaCompatHasher(func(key []byte) uint32 {
		hash := fnv.New32a()
		hash.Write(key)
		return hash.Sum32()
	}))
	client, err := b.connect(cmd.Context(), kgo.RecordPartitioner(partitioner), kgo.RecordDeliveryTimeout(patience))
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.ProduceSync(cmd.Context(), record).FirstErr(); err != nil {
		return fmt.Errorf("send to %s: %w", record.Topic, err)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Sent to %s, as %d/%d.\n", record.Topic, record.Partition, record.Offset)
	return nil
}
