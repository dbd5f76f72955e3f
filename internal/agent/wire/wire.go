// Package wire is what a transport and the agent agree on: where the agent lives, how it is called, and how
// answers are told apart from whatever else a login prints.
package wire

import (
	"bytes"
	"fmt"
	"io"
	"time"
)

const (
	// StateDir holds everything that the agent keeps on a node. Only root may enter it.
	StateDir = "/var/lib/inplace-agent"
	// AgentsDir holds the agent's binaries, each named by its SHA-256 checksum.
	AgentsDir = StateDir + "/agents"
	// RunDir holds the credentials of a running job. It is in memory, and only root may enter it.
	RunDir = "/run/inplace-agent"

	// SubmitCommand is the argument with which the agent reads a job from its standard input, and writes a
	// frame with the job's journal whenever that changes.
	SubmitCommand = "submit"

	// Marker starts every frame. The rest of the line is the payload.
	Marker = "inplace-frame:"
	// MaxBytes bounds a job and a frame.
	MaxBytes = 256 << 10

	// HeartbeatInterval is how often the agent writes an empty line while a journal does not change.
	HeartbeatInterval = 10 * time.Second
)

// WriteFrame writes a payload that holds no newline. The leading newline ends any noise before it.
func WriteFrame(w io.Writer, payload []byte) error {
	_, err := fmt.Fprintf(w, "\n%s%s\n", Marker, payload)
	return err
}

// Decoder is a Writer that picks the frames out of a command's output, in bounded memory.
type Decoder struct {
	// Frame receives each payload, which is valid only during the call. An error from it ends the decoding.
	Frame func(payload []byte) error

	line []byte
}

func (d *Decoder) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		piece, complete := bytes.CutSuffix(piece, []byte("\n"))
		d.line = append(d.line, piece[:min(len(piece), MaxBytes+1-len(d.line))]...)

		payload, isFrame := bytes.CutPrefix(d.line, []byte(Marker))
		if isFrame && len(d.line) > MaxBytes {
			return 0, fmt.Errorf("an answer is longer than %d bytes", MaxBytes)
		}
		if !complete {
			break
		}
		d.line = d.line[:0]
		if isFrame {
			if err := d.Frame(bytes.TrimSpace(payload)); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}
