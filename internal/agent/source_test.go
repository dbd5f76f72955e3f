package agent_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

const secret = "hunter2-secret"

var binaryNames = []string{"kubeadm", "kubelet", "kubectl"}

func sum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func basic(user string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+secret))
}

// pins returns the checksums of what the mirror serves for the target.
func (r *rig) pins() map[string]string {
	pins := map[string]string{}
	for _, name := range binaryNames {
		pins[runtime.GOARCH+"/"+name] = sum(pretend.Binary(name, r.target))
	}
	return pins
}

func (r *rig) stageFrom(source job.Source) job.Job {
	j := r.job(job.Stage)
	j.Source = source
	return j
}

func (r *rig) serve(handler http.Handler) string {
	server := httptest.NewServer(handler)
	r.t.Cleanup(server.Close)
	return server.URL
}

func (r *rig) serveTLS(handler http.Handler) job.Source {
	server := httptest.NewTLSServer(handler)
	r.t.Cleanup(server.Close)
	return job.Source{URL: server.URL, CABundle: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))}
}

// guarded answers with a code unless a header has the wanted value, which may be none.
func guarded(header, want string, code int, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get(header) != want {
			w.WriteHeader(code)
			return
		}
		next.ServeHTTP(w, request)
	}
}

func redirectTo(base, query string) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		http.Redirect(w, request, base+request.URL.Path+query, http.StatusFound)
	}
}

// filesWithSecret searches the whole disk.
func (r *rig) filesWithSecret() (found []string) {
	disk := os.DirFS(r.Path("/"))
	r.Expect(fs.WalkDir(disk, ".", func(name string, _ fs.DirEntry, _ error) error {
		// What cannot be read is a directory, or has just been renamed.
		if content, _ := fs.ReadFile(disk, name); strings.Contains(string(content), secret) {
			found = append(found, "/"+name)
		}
		return nil
	})).To(Succeed())
	return found
}

func TestStageFromADirectory(t *testing.T) {
	r := newRig(t, job.Worker)
	source, dir := job.Source{Directory: "/srv/k8s"}, "/srv/k8s/"+newVersion+"/bin/linux/"+runtime.GOARCH+"/"
	for _, name := range binaryNames {
		r.write(dir+name, string(pretend.Binary(name, newVersion)))
	}
	r.failsHarmlessly(r.stageFrom(source), job.VersionNotFound, "the node has no "+dir+"kubeadm.sha256")

	r.write(dir+"kubeadm.sha256", sum(nil))
	r.failsHarmlessly(r.stageFrom(source), job.ChecksumMismatch, "but its .sha256 says")

	r.write(dir+"kubeadm.sha256", sum(pretend.Binary("kubeadm", newVersion)))
	r.failsHarmlessly(r.stageFrom(source), job.VersionNotFound, "kubelet.sha256")

	source.Checksums = r.pins()
	r.succeeds(r.stageFrom(source))
	r.succeeds(r.job(job.Upgrade))
	r.isUpgraded()
	r.Expect(r.mirror.count("kubelet")).To(BeZero())
}

func TestPinsOverruleTheMirrorAndWhatIsStaged(t *testing.T) {
	r := newRig(t, job.Worker)
	key := runtime.GOARCH + "/kubelet"
	tampered := append(pretend.Binary("kubelet", newVersion), '\n')
	r.mirror.answer("kubelet", 5, text(string(tampered)))
	r.mirror.answer("kubelet.sha256", 5, text(sum(tampered)))
	upgrade := r.staged()

	source := job.Source{URL: r.mirror.URL, Checksums: r.pins()}
	upgrade.Source = source
	r.failsHarmlessly(upgrade, job.ChecksumMismatch, "was staged with the checksum")
	r.failsHarmlessly(r.stageFrom(source), job.ChecksumMismatch, "but its pin says")
	r.Expect(r.list(stagedDir + newVersion)).NotTo(ContainElement("kubelet"))

	source.Checksums[key] = strings.ToUpper(source.Checksums[key])
	r.succeeds(r.stageFrom(source))
	r.Expect(r.mirror.count("kubelet.sha256")).To(Equal(1), "only the job without pins asks for it")

	delete(source.Checksums, key)
	r.failsHarmlessly(r.stageFrom(source), job.ChecksumMismatch, "none for "+key)
}

func TestMirrorWithItsOwnAuthority(t *testing.T) {
	r := newRig(t, job.Worker)
	source := r.serveTLS(r.mirror)
	r.failsHarmlessly(r.stageFrom(job.Source{URL: source.URL}), job.DownloadFailed, "certificate")
	r.succeeds(r.stageFrom(source))
}

func TestRedirects(t *testing.T) {
	t.Run("never lead from https to http", func(t *testing.T) {
		r := newRig(t, job.Worker)
		j := r.stageFrom(r.serveTLS(redirectTo(r.mirror.URL, "?signature="+secret)))
		r.failsHarmlessly(j, job.DownloadFailed, "from https to http")
		r.Expect(r.mirror.count("kubeadm.sha256")).To(BeZero())
		r.Expect(r.filesWithSecret()).To(BeEmpty())
	})
	t.Run("take no credentials to another server", func(t *testing.T) {
		r := newRig(t, job.Worker)
		other := r.serve(guarded("Authorization", "", http.StatusBadRequest, r.mirror))
		own := r.serve(guarded("Authorization", "Bearer "+secret, http.StatusUnauthorized, redirectTo(other, "")))
		r.succeeds(r.stageFrom(job.Source{URL: own, Credentials: job.Credentials{Token: secret}}))
	})
	t.Run("end", func(t *testing.T) {
		r := newRig(t, job.Worker)
		r.failsHarmlessly(r.stageFrom(job.Source{URL: r.serve(redirectTo("", ""))}), job.DownloadFailed, "there have been 10")
	})
}

func TestRetryAfterIsHeeded(t *testing.T) {
	r := newRig(t, job.Worker)
	busy := func(after string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", after)
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}
	r.mirror.answer("kubeadm", 1, busy(time.Now().Add(48*time.Hour).UTC().Format(http.TimeFormat)))
	r.failsHarmlessly(r.job(job.Stage), job.DownloadFailed, "asked for a pause of 4")
	r.Expect(r.mirror.count("kubeadm")).To(Equal(1), "the pause is longer than the job may take")

	r.mirror.answer("kubeadm", 1, busy("90"))
	r.Expect(r.succeeds(r.job(job.Stage)).Log).To(ContainElement(ContainSubstring("trying again in 1m30s")))
}

func TestProxyTunnelsToAnHTTPSMirror(t *testing.T) {
	r := newRig(t, job.Worker)
	source := r.serveTLS(guarded("Proxy-Authorization", "", http.StatusBadRequest, r.mirror))
	mirror := strings.TrimPrefix(source.URL, "https://")
	var tunnels atomic.Int32
	source.ProxyURL = r.serve(guarded("Proxy-Authorization", basic("proxy"), http.StatusProxyAuthRequired, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		server, err := net.Dial("tcp", mirror)
		if err != nil {
			return
		}
		defer server.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		tunnels.Add(1)
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(server, client) }()
		_, _ = io.Copy(client, server)
	})))
	r.failsHarmlessly(r.stageFrom(source), job.DownloadFailed, "Proxy Authentication Required")

	source.Credentials = job.Credentials{ProxyUsername: "proxy", ProxyPassword: secret}
	r.succeeds(r.stageFrom(source))
	r.Expect(tunnels.Load()).To(BeNumerically(">=", 6))
}

func TestCredentialsAreOnlyEverInRun(t *testing.T) {
	inURL := func(address, user string) string {
		return strings.Replace(address, "://", "://"+user+":"+secret+"@", 1)
	}
	for name, source := range map[string]func(r *rig) job.Source{
		"a password": func(r *rig) job.Source {
			return job.Source{URL: r.serve(guarded("Authorization", basic("me"), 401, r.mirror)), Credentials: job.Credentials{Username: "me", Password: secret}}
		},
		"a token": func(r *rig) job.Source {
			return job.Source{URL: r.serve(guarded("Authorization", "Bearer "+secret, 401, r.mirror)), Credentials: job.Credentials{Token: secret + "\n"}}
		},
		"a password in the URL": func(r *rig) job.Source {
			return job.Source{URL: inURL(r.serve(guarded("Authorization", basic("me"), 401, r.mirror)), "me")}
		},
		"a password in the proxy's URL": func(r *rig) job.Source {
			return job.Source{URL: r.serve(status(404)), ProxyURL: inURL(r.serve(guarded("Proxy-Authorization", basic("me"), 407, r.mirror)), "me")}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, job.Worker)
			j := r.stageFrom(source(r))
			during, modes := make(chan []string, 1), make(chan []fs.FileMode, 1)
			r.mirror.answer("kubelet", 1, func(w http.ResponseWriter, _ *http.Request) {
				var seen []fs.FileMode
				for _, name := range []string{wire.RunDir, wire.RunDir + "/" + j.ID + ".json"} {
					if info, err := os.Stat(r.Path(name)); err == nil {
						seen = append(seen, info.Mode().Perm())
					}
				}
				modes <- seen
				during <- r.filesWithSecret()
				http.Error(w, secret, http.StatusForbidden)
			})
			r.submitSilently(j, job.Failed)
			r.Expect(during).To(Receive(ConsistOf(wire.RunDir + "/" + j.ID + ".json")))
			r.Expect(modes).To(Receive(Equal([]fs.FileMode{0o700, 0o600})))

			for _, kind := range []job.Kind{job.Stage, job.Upgrade} {
				j.ID, j.Kind = strings.ToLower(string(kind)), kind
				r.submitSilently(j, job.Succeeded)
			}
		})
	}
}

// submitSilently expects that a job ends with the secret in no output and nowhere on the disk.
func (r *rig) submitSilently(j job.Job, state job.State) {
	r.t.Helper()
	input, err := json.Marshal(j)
	r.Expect(err).NotTo(HaveOccurred())
	var output strings.Builder
	for _, command := range []string{wire.SubmitCommand, "status", "logs"} {
		r.Expect(r.Exec(r.t.Context(), []string{agentPath, command}, strings.NewReader(string(input)), &output, &output)).To(BeZero())
	}
	r.Expect(r.journal(j.ID)).To(HaveField("State", state), output.String())
	r.Expect(output.String()).NotTo(ContainSubstring(secret))
	r.Expect(r.filesWithSecret()).To(BeEmpty())
}

func TestCredentialsAfterAReboot(t *testing.T) {
	// interrupted returns a job that was downloading when the node rebooted, with nobody connected.
	interrupted := func(r *rig) job.Job {
		j := r.stageFrom(job.Source{URL: r.serve(guarded("Authorization", "Bearer "+secret, 401, r.mirror)), Credentials: job.Credentials{Token: secret}})
		r.mirror.answer("kubelet", 1, func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
		r.deliverUntil(j, func() bool { return r.mirror.count("kubelet") > 0 })
		r.Expect(r.Reboot()).To(Succeed())
		r.Expect(r.filesWithSecret()).To(BeEmpty())
		return j
	}
	t.Run("come with the next delivery", func(t *testing.T) {
		r := newRig(t, job.Worker)
		r.Expect(r.succeeds(interrupted(r)).Resumed).To(Equal(1))
	})
	t.Run("are not taken from a delivery for another source", func(t *testing.T) {
		r := newRig(t, job.Worker)
		j := interrupted(r)
		j.Source.URL = r.mirror.URL
		r.fails(j, job.DownloadFailed, "credentials were lost in a reboot")
	})
}

func TestCredentialsGoWithNobodyConnected(t *testing.T) {
	r := newRig(t, job.Worker)
	gone := make(chan struct{})
	r.mirror.answer("kubelet", 1, func(w http.ResponseWriter, _ *http.Request) {
		<-gone
		w.WriteHeader(http.StatusForbidden)
	})
	r.deliverUntil(r.stageFrom(job.Source{URL: r.mirror.URL, Credentials: job.Credentials{Token: secret}}), func() bool { return r.mirror.count("kubelet") > 0 })
	close(gone)
	r.Eventually(r.Busy).Should(BeFalse())
	r.Expect(r.filesWithSecret()).To(BeEmpty())
}

// deliverUntil submits a job, and hangs up once a condition holds.
func (r *rig) deliverUntil(j job.Job, condition func() bool) {
	input, err := json.Marshal(j)
	r.Expect(err).NotTo(HaveOccurred())
	ctx, hangUp := context.WithCancel(r.t.Context())
	var delivery sync.WaitGroup
	defer delivery.Wait()
	defer hangUp()
	delivery.Go(func() {
		r.Exec(ctx, []string{agentPath, wire.SubmitCommand}, strings.NewReader(string(input)), nil, nil)
	})
	r.Eventually(condition).Should(BeTrue())
}
