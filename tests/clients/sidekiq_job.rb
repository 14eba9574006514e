require "sidekiq"

class Sum
  include Sidekiq::Worker

  def perform(a, b)
    Sidekiq.redis { |db| db.rpush("sums", a + b) }
  end
end
