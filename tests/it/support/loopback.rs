//! An HTTP server that lasts as long as its test.

use std::sync::Arc;
use std::thread::JoinHandle;

use tiny_http::{Request, Server};

pub struct Loopback {
    pub url: String,
    server: Arc<Server>,
    thread: Option<JoinHandle<()>>,
}

impl Loopback {
    pub fn serve(handle: impl FnMut(Request) + Send + 'static) -> Loopback {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let requests = server.clone();
        let thread = std::thread::spawn(move || requests.incoming_requests().for_each(handle));
        Loopback {
            url: format!("http://{}", server.server_addr()),
            server,
            thread: Some(thread),
        }
    }
}

impl Drop for Loopback {
    /// An assertion that failed in the handler fails the test.
    fn drop(&mut self) {
        self.server.unblock();
        let result = self.thread.take().unwrap().join();
        assert!(result.is_ok() || std::thread::panicking());
    }
}
