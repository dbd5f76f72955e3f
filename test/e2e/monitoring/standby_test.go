//go:build e2e && e2efull

package monitoring

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

func TestAStandbyReportsNothing(t *testing.T) {
	const address = "127.0.0.1:9749"
	s := newTrial(t)
	s.eventually(func(ctx context.Context) error {
		return theLab.Client.Get(ctx, client.ObjectKey{Namespace: lab.ManagerNamespace, Name: lab.ManagerServiceAccount}, &coordinationv1.Lease{})
	})
	standby, err := theLab.StartAnotherManager("standby", "--diagnostics-address="+address, "--insecure-diagnostics")
	s.must(err)
	defer standby.Kill()

	scrape := func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", http.NoBody)
		s.must(err)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		s.must(err)
		s.Expect(string(body)).NotTo(ContainSubstring("capi_inplace_"))
		if !strings.Contains(string(body), `leader_election_master_status{name="`+lab.ManagerServiceAccount+`"} 0`) {
			return errors.New("it does not wait for the Lease")
		}
		return nil
	}
	s.eventually(scrape)
	s.must(theLab.Consistently(s.ctx, scrapeInterval, scrape))
}
