//! A blocking client for the Chrome DevTools Protocol.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Error, Message, WebSocket};

use super::address::Url;
use super::check_cancel;
use crate::process::Cancel;

/// The longest that the browser may take over a command that no page can hold up.
const ANSWER_LIMIT: Duration = Duration::from_secs(60);
const RECHECK: Duration = Duration::from_millis(25);
const LOST: &str = "lost the connection to the browser";

pub struct DevTools {
    socket: WebSocket<TcpStream>,
    cancel: Cancel,
    last_id: u64,
}

impl DevTools {
    pub fn connect(url: &str, cancel: &Cancel) -> Result<DevTools> {
        let port = Url::parse(url).and_then(|url| url.port);
        let port = port.with_context(|| format!("`{url}` is not a URL"))?;
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(ANSWER_LIMIT))?;
        stream.set_write_timeout(Some(ANSWER_LIMIT))?;
        // A screenshot arrives as a single frame.
        let config = WebSocketConfig::default().max_frame_size(None);
        let (socket, _) = tungstenite::client::client_with_config(url, stream, Some(config))?;
        socket.get_ref().set_read_timeout(Some(RECHECK))?;
        Ok(DevTools {
            socket,
            cancel: cancel.clone(),
            last_id: 0,
        })
    }

    /// Sends a command to a tab's session or to the browser, and returns the id of its answer.
    pub fn send(&mut self, session: Option<&Value>, method: &str, params: Value) -> Result<u64> {
        self.last_id += 1;
        let mut command = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = session {
            command["sessionId"] = session.clone();
        }
        let command = Message::text(command.to_string());
        self.socket.send(command).context(LOST)?;
        Ok(self.last_id)
    }

    /// The next answer or event, or `None` at the deadline.
    pub fn receive(&mut self, deadline: Instant) -> Result<Option<Value>> {
        while Instant::now() < deadline {
            let message = self.socket.read();
            check_cancel(&self.cancel)?;
            match message {
                // A page can log half a surrogate pair, which no Rust string holds.
                Ok(Message::Text(text)) => return Ok(Some(text.parse().unwrap_or_default())),
                Ok(_) => {}
                Err(Error::Io(error))
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                Err(error) => return Err(error).context(LOST),
            }
        }
        Ok(None)
    }

    /// Runs a command that must succeed, and drops the events that arrive meanwhile.
    pub fn call(&mut self, session: Option<&Value>, method: &str, params: Value) -> Result<Value> {
        let id = self.send(session, method, params)?;
        let deadline = Instant::now() + ANSWER_LIMIT;
        while let Some(mut message) = self.receive(deadline)? {
            if message["id"] == id {
                if let Some(error) = message["error"]["message"].as_str() {
                    bail!("the browser refused {method}: {error}");
                }
                return Ok(message["result"].take());
            }
        }
        bail!("the browser did not answer {method}")
    }
}
