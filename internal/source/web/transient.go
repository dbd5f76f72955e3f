package web

import (
	"time"

	"github.com/pkg/errors"
)

// Transient marks an error that may pass, no sooner than after that time.
func Transient(err error, after time.Duration) error { return transient{err, after} }

type transient struct {
	error
	// retryAfter is how long the server has asked to be left alone.
	retryAfter time.Duration
}

func (t transient) Unwrap() error { return t.error }

// MayPass reports whether another attempt could succeed where the one that returned err did not, and how long
// it has to wait at least.
func MayPass(err error) (after time.Duration, ok bool) {
	var found transient
	ok = errors.As(err, &found)
	return found.retryAfter, ok
}
