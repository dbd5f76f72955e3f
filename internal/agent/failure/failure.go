// Package failure attaches to an error the reason under which a journal reports it.
package failure

import (
	"strings"
	"syscall"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// maxMessageBytes leaves room for several messages in one condition.
const maxMessageBytes = 1024

type classified struct {
	error
	reason job.Reason
}

func (c classified) Unwrap() error { return c.error }

// Errorf returns a new error with a reason.
func Errorf(reason job.Reason, format string, args ...any) error {
	return classified{errors.Errorf(format, args...), reason}
}

// Classify gives err a reason, unless it is nil or has one: the code nearest to the cause knows best.
func Classify(reason job.Reason, err error) error {
	if err == nil || errors.As(err, &classified{}) {
		return err
	}
	return classified{err, reason}
}

// Of describes err for a journal.
func Of(err error) *job.Failure {
	found := classified{reason: job.StepFailed}
	errors.As(err, &found)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		found.reason = job.DiskFull
	}

	message := strings.Join(strings.Fields(err.Error()), " ")
	if len(message) > maxMessageBytes {
		message = message[:maxMessageBytes] + "..."
	}
	return &job.Failure{Reason: found.reason, Message: strings.ToValidUTF8(message, "")}
}
