{{ config(materialized='incremental', unique_key='day') }}

select day, count(distinct region) as regions, sum(amount) as revenue
from {{ source('shop', 'sales') }}
{% if is_incremental() %}
where day >= (select max(day) from {{ this }})
{% endif %}
group by 1
