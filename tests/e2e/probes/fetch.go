// Prints the body at a URL, through Go's own resolver. net/http dials in the same way, but takes ten
// times as long to build.
package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"net/url"
	"os"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	target := must(url.Parse(os.Args[1]))
	port := target.Port()
	if port == "" {
		port = "80"
	}
	server := must(net.Dial("tcp", net.JoinHostPort(target.Hostname(), port)))
	must(fmt.Fprintf(server, "GET / HTTP/1.0\r\nHost: %s\r\n\r\n", target.Host))
	_, body, _ := bytes.Cut(must(io.ReadAll(server)), []byte("\r\n\r\n"))
	os.Stdout.Write(body)
}
