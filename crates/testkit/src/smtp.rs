//! A real SMTP server: aiosmtpd.

use std::{
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread,
};

/// As Python's mail parser reads it.
#[derive(Debug, Clone)]
pub struct Mail {
    pub recipients: String,
    pub signed_in: bool,
    pub subject: String,
    pub body: String,
}

/// Stops when it is dropped.
pub struct TestSmtp {
    /// Offers no STARTTLS.
    pub clear_port: u16,
    pub starttls_port: u16,
    pub tls_port: u16,
    /// Signs itself, and names `127.0.0.1` alone.
    pub certificate: PathBuf,
    mails: Arc<Mutex<Vec<Mail>>>,
    process: Child,
}

impl TestSmtp {
    /// Lets in any user who has this password. Its certificate and key go into `folder`.
    pub fn start(folder: &Path, password: &str) -> Self {
        let (certificate, key) = crate::self_signed(folder, "smtp");
        let python = std::env::var("HEADRACE_TEST_PYTHON");
        let mut python = Command::new(python.expect("HEADRACE_TEST_PYTHON, which ./x test sets"));
        python.args(["-X", "utf8", "-c", include_str!("smtp.py")]);
        python.args([&certificate, &key]).arg(password);
        let mut process = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, mut ports) =
            (BufReader::new(process.stdout.take().unwrap()), String::new());
        output.read_line(&mut ports).unwrap();
        let ports: Vec<u16> = ports.split_whitespace().map(|port| port.parse().unwrap()).collect();
        let [clear_port, starttls_port, tls_port] = ports.try_into().expect("aiosmtpd starts");

        let mails = Arc::<Mutex<Vec<Mail>>>::default();
        let inbox = mails.clone();
        thread::spawn(move || {
            for printed in output.split(b'\x0c').map_while(Result::ok) {
                let printed = String::from_utf8(printed).unwrap();
                let parts: Vec<_> = printed.splitn(4, '\n').map(String::from).collect();
                let [recipients, signed_in, subject, body] = parts.try_into().unwrap();
                let signed_in = signed_in == "True";
                inbox.lock().unwrap().push(Mail { recipients, signed_in, subject, body });
            }
        });
        Self { clear_port, starttls_port, tls_port, certificate, mails, process }
    }

    /// Waits until there are this many mails, and gives all, oldest first.
    pub async fn mails(&self, at_least: usize) -> Vec<Mail> {
        crate::eventually("mail arrives", async || self.mails.lock().unwrap().len() >= at_least)
            .await;
        self.mails.lock().unwrap().clone()
    }
}

impl Drop for TestSmtp {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
