package probe

import (
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/pkg/errors"
)

// Do sends a request and reads the whole answer. Any but 200 is a StatusError.
func Do(ctx context.Context, client *http.Client, method, url string, header http.Header, body string) error {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return errors.WithStack(err)
	}
	request.Header = header.Clone()
	response, err := client.Do(request)
	if err != nil {
		return errors.WithStack(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return StatusError{Code: response.StatusCode, Body: strings.TrimSpace(string(answer))}
	}
	return errors.Wrap(err, "reading the answer")
}
