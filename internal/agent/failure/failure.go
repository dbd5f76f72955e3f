// Package failure attaches to an error the reason under which a journal reports it.
package failure

import (
	"slices"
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
	remedy string
}

func (c classified) Unwrap() error { return c.error }

// Errorf returns a new error with a reason.
func Errorf(reason job.Reason, format string, args ...any) error {
	return classified{error: errors.Errorf(format, args...), reason: reason}
}

// Classify gives err a reason, unless it is nil or has one: the code nearest to the cause knows best.
func Classify(reason job.Reason, err error) error {
	if err == nil || errors.As(err, &classified{}) {
		return err
	}
	return classified{error: err, reason: reason}
}

// Finding returns a new error with a reason, and with sentences that say what to do.
func Finding(reason job.Reason, cause, remedy string) error {
	return classified{errors.New(cause), reason, remedy}
}

// findings passes for the first of them.
type findings []error

func (f findings) Error() string { return f[0].Error() }
func (f findings) Unwrap() error { return f[0] }

// All returns an error that a journal lists as findings, or nil if all are nil.
func All(errs ...error) error {
	var all findings
	for _, err := range errs {
		all = append(all, Each(err)...)
	}
	if len(all) == 0 {
		return nil
	}
	return all
}

// Each is the reverse of All.
func Each(err error) []error {
	if all := findings(nil); err == nil || errors.As(err, &all) {
		return all
	}
	return []error{err}
}

// Of describes err for a journal.
func Of(err error) *job.Failure {
	first := Describe(err)
	described := &job.Failure{Reason: first.Reason, Message: first.Message}
	if !errors.As(err, &findings{}) && first.Remedy == "" {
		return described
	}
	for _, each := range Each(err) {
		if found := Describe(each); len(described.Findings) < job.MaxFindings && !slices.Contains(described.Findings, found) {
			described.Findings = append(described.Findings, found)
		}
	}
	return described
}

// Describe returns err as one finding.
func Describe(err error) job.Finding {
	found := classified{reason: job.StepFailed}
	errors.As(err, &found)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		found.reason = job.DiskFull
	}
	return job.Finding{Reason: found.reason, Message: oneLine(err.Error()), Remedy: oneLine(found.remedy)}
}

func oneLine(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > maxMessageBytes {
		text = text[:maxMessageBytes] + "..."
	}
	return strings.ToValidUTF8(text, "")
}
