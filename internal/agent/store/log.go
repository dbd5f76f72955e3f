package store

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// maxLogBytes bounds what one run of a job adds to its log file. The tail goes on beyond it.
const maxLogBytes = 1 << 20

// Log is a job's log: a file for people on the node, and a tail for the journal.
type Log struct {
	clock   host.Clock
	file    io.WriteCloser
	written int
	tail    []string
}

// OpenLog continues the log of a job. If the file cannot be opened, there is only the tail.
func (s Store) OpenLog(journal job.Journal, clock host.Clock) *Log {
	l := &Log{clock: clock, tail: slices.Clone(journal.Log)}
	if f, err := s.Files.OpenFile(file(journal.JobID, logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		l.file = f
	}
	return l
}

// ReadLog returns the whole log of a job.
func (s Store) ReadLog(id string) ([]byte, error) {
	return host.ReadFile(s.Files, file(id, logFile))
}

// Printf adds one line. A log that cannot be written is no reason to stop in the middle of an upgrade.
func (l *Log) Printf(format string, args ...any) {
	line := printable(fmt.Sprintf(format, args...))
	if l.file != nil && l.written < maxLogBytes {
		n, _ := fmt.Fprintln(l.file, l.clock.Now().UTC().Format(time.RFC3339), line)
		l.written += n
	}
	l.tail = append(l.tail, LogLine(line))
	l.tail = l.tail[max(0, len(l.tail)-job.MaxLogLines):]
}

// LogLine makes text fit for a line of log in a journal.
func LogLine(text string) string {
	text = printable(text)
	return strings.ToValidUTF8(text[:min(len(text), job.MaxLogLineBytes)], "")
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Tail returns the last lines, within the bounds of a journal.
func (l *Log) Tail() []string { return slices.Clone(l.tail) }

// Close closes the file.
func (l *Log) Close() {
	if l.file != nil {
		_ = l.file.Close() // Like a write, this is no reason to stop.
	}
}
