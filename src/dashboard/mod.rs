//! `ralph dashboard`: serves a page that shows the journal and calls the commands' operations.

mod access;
mod actions;
mod assets;
mod evidence;
mod findings;
mod http;
mod pulse;
mod routes;
mod view;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use crate::git::Repo;
use crate::process::Cancel;
use crate::run::Target;
use access::Access;
use view::Views;

pub struct Dashboard {
    server: Arc<tiny_http::Server>,
    site: Arc<Site>,
}

/// What the threads that answer requests share.
struct Site {
    target: Target,
    /// The options that find the task file, for the commands that the page suggests.
    place: String,
    repo: Repo,
    access: Access,
    views: Views,
    cancel: Cancel,
    /// Held for reading by all that must end in order before the process does.
    busy: RwLock<()>,
}

impl Dashboard {
    /// Listens on loopback. Port 0 is any that is free.
    pub fn bind(target: Target, place: String, port: u16, cancel: Cancel) -> Result<Dashboard> {
        let repo = target.required_repo()?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).with_context(|| {
            format!("cannot listen on port {port}\nhelp: give --port another, or leave it out")
        })?;
        // Connections inherit this. Without it, the end of an answer can wait 40 ms.
        rustix::net::sockopt::set_tcp_nodelay(&listener, true)?;
        let access = Access::new(listener.local_addr()?.port())?;
        let server = tiny_http::Server::from_listener(listener, None)
            .map_err(|error| anyhow!("cannot serve the dashboard: {error}"))?;
        let site = Site {
            target,
            place,
            repo,
            access,
            views: Views::default(),
            cancel,
            busy: RwLock::default(),
        };
        Ok(Dashboard {
            server: Arc::new(server),
            site: Arc::new(site),
        })
    }

    /// Holds the token, so it must go into no file and on no command line.
    pub fn link(&self) -> String {
        self.site.access.link()
    }

    /// Works once, and only for a few minutes.
    pub fn one_time_link(&self) -> Result<String> {
        self.site.access.one_time_link()
    }

    /// Answers each request on a thread of its own, until it is cancelled.
    pub fn serve(self) -> Result<()> {
        let (server, site) = (self.server.clone(), self.site.clone());
        thread::spawn(move || {
            // Ready for the first page, which is told of any failure. The first look only finds
            // out which files the view depends on.
            let _ = (0..2).try_for_each(|_| site.view(|_| Ok(())));
            site.cancel.sleep(Duration::MAX);
            server.unblock();
        });
        let error = loop {
            match self.server.recv() {
                Ok(request) => {
                    let site = self.site.clone();
                    thread::spawn(move || routes::answer(&site, request));
                }
                Err(error) => break error,
            }
        };
        let was_asked = self.site.cancel.is_cancelled();
        self.site.cancel.cancel();
        drop(self.site.busy.write());
        match was_asked {
            true => Ok(()),
            false => Err(error).context("the dashboard cannot take connections"),
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
