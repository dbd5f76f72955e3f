package probe

import (
	"io"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func span(start, end int64) Span { return Span{Start: time.UnixMilli(start), End: time.UnixMilli(end)} }

func success(kind string, start, end int64) Sample {
	return Sample{Kind: kind, Start: time.UnixMilli(start), End: time.UnixMilli(end)}
}

func failure(kind string, start, end int64) Sample {
	s := success(kind, start, end)
	s.Err = io.EOF
	return s
}

func TestOutages(t *testing.T) {
	for name, test := range map[string]struct {
		record Record
		want   Spans
	}{
		"no requests":      {},
		"prompt successes": {record: Record{success("read", 0, 10), success("read", 100, 1100)}},
		"failures last until the next success": {
			Record{success("read", 0, 10), failure("read", 100, 101), failure("read", 200, 201), success("read", 300, 310)},
			Spans{span(100, 310)},
		},
		"a success parts two outages": {
			Record{failure("read", 0, 1), success("read", 100, 110), failure("read", 200, 201), success("read", 300, 310)},
			Spans{span(0, 110), span(200, 310)},
		},
		"a hang counts although nothing fails": {
			Record{success("read", 0, 3020), success("read", 100, 3000), success("read", 2900, 3010)},
			Spans{span(0, 3000)},
		},
		"one slow request among prompt ones does not": {record: Record{success("read", 0, 5000), success("read", 100, 110)}},
		"a timeout counts only until another request succeeds": {
			Record{failure("read", 0, 5000), success("read", 100, 110)},
			Spans{span(0, 110)},
		},
		"a late answer to an earlier request ends nothing": {
			Record{success("read", 0, 150), failure("read", 100, 101), success("read", 200, 210)},
			Spans{span(100, 210)},
		},
		"reads do not hide failing writes": {
			Record{failure("write", 0, 1), success("read", 100, 110), success("write", 200, 210)},
			Spans{span(0, 210)},
		},
		"outages of two kinds count once": {
			Record{failure("write", 0, 1), failure("read", 100, 101), success("read", 200, 210), success("write", 300, 310)},
			Spans{span(0, 310)},
		},
		"with no further success it lasts to the end of the record": {
			Record{failure("write", 0, 1), success("read", 100, 700), success("read", 200, 210)},
			Spans{span(0, 700)},
		},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(test.record.Outages()).To(Equal(test.want)) })
	}
}

func TestLongestAndTotal(t *testing.T) {
	g := NewWithT(t)
	spans := Spans{span(0, 100), span(200, 900), span(1000, 1200)}
	g.Expect(spans.Longest()).To(Equal(700 * time.Millisecond))
	g.Expect(spans.Total()).To(Equal(time.Second))
}
