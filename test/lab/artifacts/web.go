package artifacts

import (
	"context"
	"path/filepath"
	"strings"
)

const (
	// WebImage is an HTTP server that stops as a well-behaved application does.
	WebImage = Registry + "/lab/web:1"
	// WebPort is where it answers every path.
	WebPort = 8080
)

const webSource = `package main

import (
	"context"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	server := &http.Server{Addr: ":8080", Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}
	go func() {
		if err := server.ListenAndServe(); err != http.ErrServerClosed {
			log.Fatal(err)
		}
	}()
	<-stop
	// kube-proxy learns of the pod's end no sooner than the kubelet, and writes its rules once a second.
	time.Sleep(time.Second)
	if err := server.Shutdown(context.Background()); err != nil {
		log.Fatal(err)
	}
}
`

// AddWebImage adds WebImage.
func (c *Cache) AddWebImage(ctx context.Context, nodes *Nodes) (err error) {
	version := fingerprint(webSource)
	entry := filepath.Join("images", fingerprint(imageRecipes, version), "lab/web")
	nodes.Images[strings.TrimPrefix(WebImage, Registry+"/")], err = c.ensure(entry, func(out, _ string) (err error) {
		image := newImage(nodes.RootFS)
		image.entrypoint, image.user = "/web", "65532"
		if image.files[image.entrypoint], err = c.program(ctx, "web", version, webSource); err != nil {
			return err
		}
		return image.write(out)
	})
	return err
}
