package cli_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"unicode"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"
)

// screen is the far end of a pseudo-terminal. It knows the few sequences that the plugin may send, and notes any other.
type screen struct {
	r       *rig
	cmd     *exec.Cmd
	master  *os.File
	drained chan struct{}

	mutex         sync.Mutex
	width, height int
	// lines has all that were ever shown, and top is the first that has not scrolled away.
	lines            [][]rune
	top, row, column int
	pending          []byte
	coloured         bool
	strange          []string
}

// onTerminal starts the plugin with a pseudo-terminal as its controlling terminal.
func (r *rig) onTerminal(width, height int, line string, environment ...string) *screen {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	r.Expect(err).NotTo(HaveOccurred())
	r.t.Cleanup(func() { _ = master.Close() })
	r.Expect(unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0)).To(Succeed())
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	r.Expect(err).NotTo(HaveOccurred())
	terminal, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	r.Expect(err).NotTo(HaveOccurred())
	defer terminal.Close()

	s := &screen{r: r, cmd: r.program("kubectl-inplace", strings.Fields(line)...), master: master, drained: make(chan struct{}), lines: [][]rune{nil}}
	s.resize(width, height)
	s.cmd.Env = append(s.cmd.Env, environment...)
	s.cmd.Stdin, s.cmd.Stdout, s.cmd.Stderr = terminal, terminal, terminal
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	r.Expect(s.cmd.Start()).To(Succeed())
	go func() {
		defer close(s.drained)
		_, _ = io.Copy(s, master) // It ends with EIO when the program does.
	}()
	return s
}

func (s *screen) resize(width, height int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.width, s.height, s.top = width, height, max(s.top, s.row-height+1)
	s.r.Expect(unix.IoctlSetWinsize(int(s.master.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Col: uint16(width), Row: uint16(height)})).To(Succeed())
}

func (s *screen) press(keys string) { s.r.Expect(s.master.WriteString(keys)).To(Equal(len(keys))) }

var (
	sequence      = regexp.MustCompile(`^\x1b\[(\d*)([AHJKm])`)
	sequenceStart = regexp.MustCompile(`^\x1b(\[\d*)?$`)
)

func (s *screen) Write(p []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for s.pending = append(s.pending, p...); utf8.FullRune(s.pending) && !sequenceStart.Match(s.pending); {
		c, size := utf8.DecodeRune(s.pending)
		switch match := sequence.FindSubmatch(s.pending); {
		case match != nil:
			n, _ := strconv.Atoi(string(match[1]))
			s.control(match[2][0], n)
			size = len(match[0])
		case c == '\r':
			s.column = 0
		case c == '\n':
			s.down()
		case !unicode.IsPrint(c):
			s.strange = append(s.strange, fmt.Sprintf("%.20q", s.pending))
		default:
			s.put(c)
		}
		s.pending = s.pending[size:]
	}
	return len(p), nil
}

func (s *screen) down() {
	if s.row++; s.row == len(s.lines) {
		s.lines = append(s.lines, nil)
	}
	s.top = max(s.top, s.row-s.height+1)
}

func (s *screen) put(c rune) {
	if s.column >= s.width {
		s.column = 0
		s.down()
	}
	for len(s.lines[s.row]) <= s.column {
		s.lines[s.row] = append(s.lines[s.row], ' ')
	}
	s.lines[s.row][s.column] = c
	s.column++
}

func (s *screen) control(command byte, n int) {
	switch command {
	case 'm':
		s.coloured = true
	case 'A':
		s.row = max(s.row-n, s.top)
	case 'H':
		s.row, s.column = s.top, 0
	case 'J':
		s.lines = s.lines[:s.row+1]
		fallthrough
	case 'K':
		s.lines[s.row] = s.lines[s.row][:min(s.column, len(s.lines[s.row]))]
	}
}

func (s *screen) text(from func() int) string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var text strings.Builder
	for _, line := range s.lines[from():] {
		text.WriteString(string(line) + "\n")
	}
	return strings.TrimRight(text.String(), "\n") + "\n"
}

// visible is what the terminal shows, and all also has what has scrolled away.
func (s *screen) visible() string { return s.text(func() int { return s.top }) }
func (s *screen) all() string     { return s.text(func() int { return 0 }) }

func (s *screen) await(text string) {
	s.r.t.Helper()
	s.r.Eventually(s.visible).Should(ContainSubstring(text))
}

func (s *screen) end(exitCode int) {
	s.r.t.Helper()
	s.r.Eventually(s.drained).Should(BeClosed(), s.all)
	_ = s.cmd.Wait()
	s.r.Expect(s.cmd.ProcessState.ExitCode()).To(Equal(exitCode), s.all)
	s.r.Expect(s.strange).To(BeEmpty())
}
