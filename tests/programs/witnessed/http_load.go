// Serves JSON and templates with net/http to its own clients, on the loopback interface, and writes
// its own CPU profile.
//
// usage: http_load PROFILE REQUESTS
package main

import (
	"compress/gzip"
	"encoding/json"
	"html/template"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime/pprof"
	"strconv"
	"sync"
)

const clients = 8

var page = template.Must(template.New("").Parse(`{{range $k, $v := .}}<p>{{$k}}: {{$v}}{{end}}`))

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func serve(response http.ResponseWriter, request *http.Request) {
	if request.URL.Path == "/json" {
		check(json.NewEncoder(response).Encode(request.Header))
		return
	}
	response.Header().Set("Content-Encoding", "gzip")
	packed, _ := gzip.NewWriterLevel(response, gzip.HuffmanOnly)
	check(page.Execute(packed, request.Header))
	check(packed.Close())
}

func fetch(client *http.Client, url string) {
	response, err := client.Get(url)
	check(err)
	_, err = io.Copy(io.Discard, response.Body)
	check(err)
	check(response.Body.Close())
}

func main() {
	requests, err := strconv.Atoi(os.Args[2])
	check(err)
	profile, err := os.Create(os.Args[1])
	check(err)
	check(pprof.StartCPUProfile(profile))
	defer pprof.StopCPUProfile()

	server := httptest.NewServer(http.HandlerFunc(serve))
	var done sync.WaitGroup
	for i := 0; i < clients; i++ {
		done.Add(1)
		go func() {
			defer done.Done()
			client := &http.Client{Transport: &http.Transport{}}
			for i := 0; i < requests/clients; i++ {
				fetch(client, server.URL+[]string{"/page", "/json", "/json", "/json"}[i%4])
			}
		}()
	}
	done.Wait()
}
