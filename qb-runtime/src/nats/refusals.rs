//! Notices that the server discards an import's messages, or their replies, for want of permission. It tells neither asker nor sender.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::link::Link;
use super::open_asks::NoAnswer;
use super::outbox::Outbox;
use super::permissions;

/// If nothing comes back for this long, the server may be refusing the import's messages.
const SUSPICIOUS_SILENCE: Duration = Duration::from_millis(500);
const REFUSAL_LASTS: Duration = Duration::from_secs(5);
/// The server logs each check, so a slow exporter must not cause many.
const PERMISSION_LASTS: Duration = Duration::from_secs(60);

pub struct Refusals<'a> {
    link: &'a Link,
    outbox: &'a Outbox,
    unconfirmed: Mutex<Unconfirmed>,
    has_published: Notify,
}

/// What was published since the last sign that the server permits it.
#[derive(Default)]
struct Unconfirmed {
    asks: Vec<u64>,
    sends: u64,
    /// How many such signs there have been.
    answers: u64,
}

impl<'a> Refusals<'a> {
    pub fn new(link: &'a Link, outbox: &'a Outbox) -> Self {
        Self {
            link,
            outbox,
            unconfirmed: Mutex::default(),
            has_published: Notify::new(),
        }
    }

    pub fn note_published(&self, token: Option<u64>) {
        let Unconfirmed {
            asks,
            sends,
            answers,
        } = &mut *self.unconfirmed.lock();
        if self.outbox.was_answered.swap(false, Relaxed) {
            asks.clear();
            (*sends, *answers) = (0, *answers + 1);
        } else if asks.len() == asks.capacity() {
            asks.retain(|&token| self.link.asks.is_open(token));
            asks.reserve(asks.len());
        }
        match token {
            Some(token) => asks.push(token),
            None => *sends += 1,
        }
        self.has_published.notify_one();
    }

    /// Asks the server when messages go out and nothing comes back. Never returns.
    pub async fn watch(&self) {
        let (link, outbox) = (self.link, self.outbox);
        loop {
            self.has_published.notified().await;
            let answers = self.unconfirmed.lock().answers;
            sleep(SUSPICIOUS_SILENCE).await;
            if outbox.was_answered.load(Relaxed)
                || self.unconfirmed.lock().answers != answers
                || !link.is_connected()
            {
                continue;
            }
            if Box::pin(self.find_refusal()).await {
                continue;
            }
            // Sends never get an answer, so their silence is no reason to check again.
            loop {
                self.unconfirmed.lock().sends = 0;
                sleep(PERMISSION_LASTS).await;
                if !self.unconfirmed.lock().asks.is_empty() {
                    break;
                }
            }
        }
    }

    /// Returns whether there is one. It has then ended the asks that wait in vain.
    async fn find_refusal(&self) -> bool {
        let (link, subject) = (self.link, &self.outbox.subject);
        if let Err(why) = permissions::check_publish(&link.connector, subject).await {
            *self.outbox.refusal.lock() = Some((why.clone(), Instant::now() + REFUSAL_LASTS));
            let Unconfirmed { asks, sends, .. } = mem::take(&mut *self.unconfirmed.lock());
            link.counters
                .add_dropped(sends + asks.len() as u64, subject, &why);
            self.end_asks(asks, || NoAnswer::Refused(why.clone()));
            return true;
        }
        let has_asks = !self.unconfirmed.lock().asks.is_empty();
        if has_asks
            && let Err(why) =
                permissions::check_subscribe(&link.connector, &link.reply_subjects(), None).await
        {
            let asks = mem::take(&mut self.unconfirmed.lock().asks);
            self.end_asks(asks, || NoAnswer::RepliesRefused(why.clone()));
            return true;
        }
        false
    }

    fn end_asks(&self, tokens: Vec<u64>, why: impl Fn() -> NoAnswer) {
        for asker in tokens
            .into_iter()
            .filter_map(|token| self.link.asks.take(token))
        {
            asker.settle(Err(why()));
        }
    }
}
