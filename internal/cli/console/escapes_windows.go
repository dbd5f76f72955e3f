package console

import (
	"os"

	"golang.org/x/sys/windows"
)

// enableEscapes reports whether the console takes escape sequences, which those before Windows 10 do not.
func enableEscapes(file *os.File) bool {
	var mode uint32
	handle := windows.Handle(file.Fd())
	return windows.GetConsoleMode(handle, &mode) == nil &&
		windows.SetConsoleMode(handle, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
