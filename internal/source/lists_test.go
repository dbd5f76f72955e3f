package source_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/source"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

func newest(t *testing.T, from job.Source, allowed ...string) (version.Version, error) {
	t.Helper()
	lists, err := source.NewLists(allowed)
	if err != nil {
		t.Fatal(err)
	}
	return lists.Newest(t.Context(), from, version.MustParse("v1.34.0"))
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAListIsReadWithTheSourcesCAAndCredentials(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer sesame" && r.URL.Path == "/release/stable-1.34.txt" {
			fmt.Fprintln(w, "v1.34.3")
		}
	}))
	defer server.Close()
	from := job.Source{
		URL: server.URL + "/release", Credentials: job.Credentials{Token: "sesame"},
		CABundle: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
	}
	if got, err := newest(t, from, server.URL+"/release/"); err != nil || got.String() != "v1.34.3" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAPolicyCannotAimTheManagerElsewhere(t *testing.T) {
	var strayed atomic.Int32
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { strayed.Add(1) })
	mirror := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/release/stable-1.34.txt":
			fmt.Fprintln(w, "v1.34.3")
		case "/release/away/stable-1.34.txt":
			http.Redirect(w, r, elsewhere+"/release/stable-1.34.txt?signature=sesame", http.StatusFound)
		case "/release/up/stable-1.34.txt":
			http.Redirect(w, r, "/private/stable-1.34.txt", http.StatusFound)
		default:
			strayed.Add(1)
		}
	})

	for _, address := range []string{
		elsewhere + "/release", mirror, mirror + "/release-private", mirror + "/release/../private", mirror + "/release/%2e%2e/private",
		mirror + "/release/..;/private", mirror + "/release/away", mirror + "/release/up",
	} {
		if _, err := newest(t, job.Source{URL: address}, mirror+"/release"); !errors.Is(err, source.ErrNotAllowed) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s: got %v, want it refused", address, err)
		}
	}
	if _, err := newest(t, job.Source{URL: mirror + "/release", ProxyURL: elsewhere}, mirror+"/release"); err != nil {
		t.Errorf("with a proxy in the policy: %v", err)
	}
	if strayed.Load() > 0 {
		t.Errorf("%d requests went astray", strayed.Load())
	}
}

func TestCredentialsDoNotFollowARedirectToAnotherServer(t *testing.T) {
	cdn := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			fmt.Fprint(w, "v1.34.3")
		}
	})
	mirror := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, cdn+r.URL.Path, http.StatusFound) })
	if _, err := newest(t, job.Source{URL: mirror, Credentials: job.Credentials{Username: "ops", Password: "sesame"}}, mirror, cdn); err != nil {
		t.Error(err)
	}
}

func TestABadListIsAnErrorThatDoesNotQuoteIt(t *testing.T) {
	for answer, want := range map[string]string{"<html>sesame": "holds no version", "v1.35.0": "another minor", "": "status 404"} {
		mirror := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if answer == "" {
				w.WriteHeader(http.StatusNotFound)
			}
			fmt.Fprint(w, answer)
		})
		if _, err := newest(t, job.Source{URL: mirror}, mirror); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%q: got %v, want %q", answer, err, want)
		}
	}
}
