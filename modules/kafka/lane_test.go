package kafka

import (
	"slices"
	"testing"

	"github.com/IBM/sarama"
)

func TestALaneLetsGoOfWhatWasGivenUpBehindItsBatch(t *testing.T) {
	sent, waiting := &record{settled: true}, &record{}
	l := lane{records: []*record{sent, {settled: true}, waiting, {settled: true}}, pending: 1, batch: &sarama.RecordBatch{Records: make([]*sarama.Record, 1)}}
	if l.prune(); !slices.Equal(l.records, []*record{sent, waiting}) {
		t.Errorf("it holds %d records, want that of the batch and the one that waits", len(l.records))
	}
}
